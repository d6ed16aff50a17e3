"""MAPIE's conformal scores for reliaudit."""

from reliaudit_mapie.scores import Aps, Lac, Raps, TopK

__all__ = ["Aps", "Lac", "Raps", "TopK"]
