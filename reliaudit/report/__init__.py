"""Views of a result: the HTML report, its plots and tables, and the terminal's summary."""

import lazy_loader

# Every registry reads this package's list of sections, so pandas and matplotlib wait until they are needed.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
