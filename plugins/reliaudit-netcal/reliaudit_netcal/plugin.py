"""The entry point. Components are named by strings, so listing the plugins imports no netcal or torch."""

from reliaudit.plugins import Register, hookimpl


@hookimpl
def register_calibrators(register: Register) -> None:
    register("netcal_temperature", "reliaudit_netcal:Temperature")
    register("netcal_logistic", "reliaudit_netcal:Logistic")
    register("netcal_beta", "reliaudit_netcal:Beta")
    register("netcal_histogram", "reliaudit_netcal:HistogramBinning")
    register("netcal_bbq", "reliaudit_netcal:Bbq")
