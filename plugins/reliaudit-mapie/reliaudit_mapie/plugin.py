"""The entry point. Components are named by strings, so listing the plugins does not import MAPIE."""

from reliaudit.plugins import Register, hookimpl


@hookimpl
def register_conformal_predictors(register: Register) -> None:
    register("mapie_lac", "reliaudit_mapie:Lac")
    register("mapie_aps", "reliaudit_mapie:Aps")
    register("mapie_raps", "reliaudit_mapie:Raps")
    register("mapie_top_k", "reliaudit_mapie:TopK")
