"""Decision rules: ways to turn probabilities into an answer."""

from reliaudit.rules.interface import ZONES, Rule
from reliaudit.rules.least_cost import LeastCost
from reliaudit.rules.operating_point import OperatingPoint
from reliaudit.rules.plain import Argmax, OwnAnswers
from reliaudit.rules.threshold import Threshold

__all__ = ["ZONES", "Argmax", "LeastCost", "OperatingPoint", "OwnAnswers", "Rule", "Threshold"]

BUILTINS = {
    "argmax": "reliaudit.rules.plain:Argmax",
    "own_answers": "reliaudit.rules.plain:OwnAnswers",
    "threshold": "reliaudit.rules.threshold:Threshold",
    "operating_point": "reliaudit.rules.operating_point:OperatingPoint",
    "least_cost": "reliaudit.rules.least_cost:LeastCost",
}
