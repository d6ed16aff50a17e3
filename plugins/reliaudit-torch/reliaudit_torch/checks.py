"""Checks of settings that several parts share."""

import numbers

from reliaudit import InputError


def checked_count(name: str, value: int, least: int = 1) -> int:
    """Return a setting unchanged if it is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    return value


def checked_choice(name: str, value: str, *choices: str) -> str:
    """Return a setting unchanged if it is one of ``choices``."""
    if value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}; got {value!r}.")
    return value
