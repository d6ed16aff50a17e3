"""Audit any PyTorch, timm or Hugging Face classifier with reliaudit."""

import lazy_loader

# The names in __init__.pyi load on first use, so that listing this plugin does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
