"""Can I trust this classifier on a new device, site or population, and if not, what is the cheapest fix?"""

import lazy_loader

# The names in __init__.pyi load on first use, so a script that only calibrates never waits for pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
