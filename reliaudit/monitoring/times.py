"""Reading times as people save them, and cutting them into periods."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from reliaudit.arrays import Array, as_array
from reliaudit.data.labels import as_names
from reliaudit.errors import InputError, RowError

DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 28}
"""The least that each period lasts."""

_NUMERIC_DATE = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d),?(.*)")
_ORDERS = {"day first": (3, 2, 0), "month first": (3, 0, 2), "year first": (0, 2, 3)}
_EXAMPLES = {"day first": "%d{0}%m{0}{1}", "month first": "%m{0}%d{0}{1}", "year first": "%y{0}%m{0}%d"}
_YEARS = ("1980", "2100")
# Each unit of a number, with its origin. The years above leave no number that two of them could mean.
_COUNTS = (("D", "1899-12-30"), ("s", "unix"), ("ms", "unix"), ("us", "unix"), ("ns", "unix"))
_HOW = "Write times as 2024-03-31 or 2024-03-31 14:05, or say how they are written with --time-format."


def as_times(values: Any, form: str | None = None, order: str = "") -> Array:
    """Return a datetime64 for each value. Times that state their zone are put in UTC.

    ``form`` is a strftime pattern, and ``order`` what `date_order` found.

    Examples
    --------
    >>> as_times(["31.03.2024 14:05", "1.4.2024"]).astype("datetime64[m]").astype(str).tolist()
    ['2024-03-31T14:05', '2024-04-01T00:00']
    """
    column = as_array(values, "time")
    if column.ndim != 1:
        raise InputError(f"time needs one value for each row; got shape {column.shape}.")
    if column.dtype.kind == "M":
        times = column.astype("datetime64[us]")
    else:
        codes, texts = pd.factorize(as_names(column))
        times = _parsed(pd.Series(texts, dtype=object), form, order).to_numpy("datetime64[us]")[codes]
    if (faulty := np.flatnonzero(np.isnat(times))).size:
        text = as_names(column[faulty[:1]])[0]
        advice = f"It does not fit {form!r}." if form else _HOW
        raise RowError(f"{text!r} is no time. {advice}" if text else "the time is missing.", faulty[0])
    return times


def date_order(texts: Iterable[str], known: str = "") -> str:
    """Tell whether dates such as 03/04/2024 have the day or the month first, or refuse them as ambiguous."""
    matches = [match for text in set(texts) if (match := _NUMERIC_DATE.fullmatch(text))]
    if not matches:
        return known
    dates = sorted({match.string[: match.end(4)] for match in matches})
    separator, short = matches[0][2], any(len(match[4]) == 2 for match in matches)
    orders = (
        [known] if known else ["day first", "month first", *["year first"] * (short and separator == "-")]
    )
    readings = {
        order: pd.to_datetime([_iso(date, order) for date in dates], format="%Y-%m-%d", errors="coerce")
        for order in orders
    }
    fitting = [order for order in orders if readings[order].notna().all()]
    if len(fitting) > 1 and separator != ".":  # with dots, the day comes first everywhere
        if (
            differ := np.flatnonzero(np.any([readings[o] != readings[fitting[0]] for o in fitting], axis=0))
        ).size:
            at, year = differ[0], "%y" if short else "%Y"
            meanings = " or ".join(dict.fromkeys(f"{readings[order][at]:%d %B %Y}" for order in fitting))
            forms = " or ".join(repr(_EXAMPLES[order].format(separator, year)) for order in fitting)
            raise InputError(
                f"The date {dates[at]!r} may be {meanings}. Say which with --time-format {forms}."
            )
        return ""
    return fitting[0] if fitting else max(orders, key=lambda order: readings[order].notna().sum())


def period_starts(times: Array, period: str) -> Array:
    """Give the start of each time's hour, day, week (from Monday) or month."""
    if period == "week":
        shift = np.timedelta64(3, "D")  # numpy's weeks start on Thursday
        return np.asarray(((times + shift).astype("datetime64[W]") - shift).astype(times.dtype))
    return times.astype(f"datetime64[{ {'hour': 'h', 'day': 'D', 'month': 'M'}[period] }]").astype(
        times.dtype
    )


def iso(time: Any) -> str:
    """Write a time in ISO 8601, to the second."""
    return str(np.datetime64(time, "s"))


def _parsed(texts: pd.Series, form: str | None, order: str) -> pd.Series:
    def read(values: pd.Series, **how: Any) -> pd.Series:
        with warnings.catch_warnings(action="ignore"):
            return (
                pd.to_datetime(values, errors="coerce", utc=True, **how).dt.tz_localize(None).dt.as_unit("us")
            )

    if form is not None:
        try:
            times = read(texts, format=form)
        except ValueError as error:
            raise InputError(f"--time-format {form!r} cannot be used: {error}") from None
        if times.notna().all() or not (start := re.fullmatch(r"%([dmy])([-/.])%[dm]\2%[dyY]", form)):
            return times
        order = {"d": "day first", "m": "month first", "y": "year first"}[start[1]]  # it leaves out the hours
    numbers = pd.to_numeric(texts, errors="coerce")
    if numbers.notna().sum() * 2 > len(texts):
        first, last = map(pd.Timestamp, _YEARS)
        ways = [
            read(texts.where(texts.str.len() == len(f"{first:{f}}")), format=f)
            for f in ("%Y%m%d", "%Y%m%d%H%M%S")
        ]
        for unit, origin in _COUNTS:
            zero, step = pd.Timestamp(0 if origin == "unix" else origin), pd.Timedelta(1, unit)
            plausible = numbers.between(*((edge - zero) / step for edge in (first, last)))
            ways.append(read(numbers.where(plausible), unit=unit, origin=origin).dt.round("ms"))
        return max((times.where(times.between(first, last)) for times in ways), key=pd.Series.count)
    order = order or date_order(texts) or "day first"
    texts = texts.map(lambda text: _iso(text, order))
    texts = texts.where(
        texts.str.contains(r"\d{4}\D|\d{8}T|[A-Za-z]{3}.*\d{4}|\d[- ][A-Za-z]{3}[- ]\d\d")
    )  # has a year
    times = read(texts, format="ISO8601")
    # Only names of months, and AM or PM, are left to a parser that guesses.
    worded = times.isna() & texts.str.contains(r"[A-Za-z]{2}|\d:\d", na=False)
    return (
        times.where(~worded, read(texts.where(worded), format="mixed", dayfirst=False))
        if worded.any()
        else times
    )


def _iso(text: str, order: str) -> str:
    if not (match := _NUMERIC_DATE.fullmatch(text)):
        return text
    year, month, day = (int(match.groups()[at]) for at in _ORDERS[order])
    return f"{year + (2000 if year < 80 else 1900 if year < 100 else 0)}-{month:02}-{day:02}{match[5]}"
