"""netcal's calibrators for reliaudit. netcal fits them; applying one takes only numpy."""

from reliaudit_netcal.binning import Bbq, HistogramBinning
from reliaudit_netcal.scaling import Beta, Logistic, Temperature

__all__ = ["Bbq", "Beta", "HistogramBinning", "Logistic", "Temperature"]
