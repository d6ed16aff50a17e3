"""Print the full tables as Markdown: ``python -m simulations [PART ...]``."""

import argparse
from collections.abc import Callable, Iterator

import pandas as pd

from simulations import compare, findings, gate, intervals, repair
from simulations.worlds import SCENARIOS, World

Tables = Iterator[tuple[str, pd.DataFrame]]

_GATES: dict[str, tuple[World, int]] = {
    "a good model, 300 patients": (World(skill=2.5), 300),
    "a good model, 1,000 patients": (World(skill=2.5), 1000),
    "a fair model, 1,000 patients": (World(), 1000),
    "a rare class, 1,000 patients": (SCENARIOS["rare"].world, 1000),
    "a poor model, 1,000 patients": (World(prevalence=(0.25,) * 4, skill=0.8), 1000),
    "a good model, 50 patients": (World(skill=2.5), 50),
}


def _intervals(scale: float) -> Tables:
    runs = {name: intervals.simulate(scenario, round(1000 * scale)) for name, scenario in SCENARIOS.items()}
    titles = {
        "covered": "95% intervals that hold the truth",
        "false_pass": "PASS, with the limit just past the truth",
        "false_fail": "Any FAIL, with every limit at the truth",
        "passes": f"PASS, with the truth {intervals.MARGIN} inside the limit",
        "fails": f"FAIL, with the truth {intervals.MARGIN} outside the limit",
    }
    for column, title in titles.items():
        yield title, pd.DataFrame({name: run[column] for name, run in runs.items()}).dropna(how="all")


def _findings(scale: float) -> Tables:
    false = {name: findings.false_findings(each, round(300 * scale)) for name, each in SCENARIOS.items()}
    yield "Any finding, where source and target are alike", pd.DataFrame(false)
    found = {
        f"{name}: {question}": share
        for name, fault in findings.FAULTS.items()
        for question, share in findings.detections(fault, round(100 * scale)).items()
    }
    yield "Planted faults that are found", pd.Series(found).to_frame("found")


def _gate(scale: float) -> Tables:
    runs = {name: gate.simulate(*case, repeats=round(500 * scale)) for name, case in _GATES.items()}
    yield "The certified gate, at 5% errors and delta 0.05", pd.DataFrame(runs).T


def _repair(scale: float) -> Tables:
    table = repair.table(round(repair.REPEATS * scale))
    yield "Repair", table.set_index(table["case"] + ": " + table["requirement"]).select_dtypes(float)


def _compare(scale: float) -> Tables:
    yield "Comparing two models", compare.table(round(compare.REPEATS * scale)).set_index("figure")


_PARTS: dict[str, Callable[[float], Tables]] = {
    "intervals": _intervals,
    "findings": _findings,
    "gate": _gate,
    "repair": _repair,
    "compare": _compare,
}


def _markdown(shares: pd.DataFrame) -> str:
    cells = shares.map(lambda share: "" if pd.isna(share) else f"{100 * share:.1f}").reset_index(names="%")
    lines = [list(cells.columns), ["---", *["--:"] * shares.shape[1]], *cells.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m simulations", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(_PARTS)}; by default all"
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of repeats")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(_PARTS):
        parser.error(f"no part {', '.join(sorted(unknown))}; there are {', '.join(_PARTS)}")
    for part in arguments.parts or _PARTS:
        for title, shares in _PARTS[part](arguments.scale):
            print(f"### {title}\n\n{_markdown(shares)}\n", flush=True)


if __name__ == "__main__":
    main()
