"""Whole experiments, from a YAML file that states data, classifier, seeds and requirements."""

import lazy_loader

# The names in __init__.pyi load on first use, since every registry reads this package's built-ins.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
