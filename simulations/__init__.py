"""Seeded simulations of the statistical promises. A module joins in by defining ``results(scale)``."""

from typing import NamedTuple


class Measured(NamedTuple):
    """One figure of a simulation, as a row of ``docs/simulations.csv``. Shares lie between 0 and 1."""

    scenario: str
    subject: str
    measure: str
    value: float
    repeats: int
