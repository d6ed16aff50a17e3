"""The ``repair`` section of a protocol."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from reliaudit.settings import Settings

FEWEST_LABELS = 10


class RepairSettings(Settings):
    """How the ladder of fixes is scored."""

    budgets: tuple[Annotated[int, Field(ge=FEWEST_LABELS)], ...] = Field(
        default=(25, 50, 100, 200, 300, 400, 800, 1600), min_length=1, max_length=30
    )
    """The numbers of labelled target groups to try. Those that leave under a third held out are skipped."""
    draws: int | None = Field(default=None, ge=5, le=1000)
    """How often the groups to label are drawn anew. By default 30, or as few as 5 on very large data."""

    @field_validator("budgets", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        return [given] if isinstance(given, int) else given
