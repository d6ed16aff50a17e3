"""How many cases to label, and which."""

from reliaudit.planning.needs import Need, Plan
from reliaudit.planning.sizes import plan
from reliaudit.planning.worklist import select

__all__ = ["Need", "Plan", "plan", "select"]
