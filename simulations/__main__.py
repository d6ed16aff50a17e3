"""Run simulations, and replace their rows in one CSV file: ``python -m simulations [NAME ...]``."""

import argparse
import importlib
import pkgutil
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd

import simulations
from reliaudit.storage import atomic_path
from simulations import Measured

TABLE = Path(__file__).parent.parent / "docs" / "simulations.csv"


def _simulations() -> dict[str, Callable[[float], Iterable[Measured]]]:
    """Find the modules that have a function ``results(scale)``."""
    names = (
        module.name for module in pkgutil.iter_modules(simulations.__path__) if module.name != "__main__"
    )
    modules = {name: importlib.import_module(f"simulations.{name}") for name in names}
    return {name: module.results for name, module in modules.items() if hasattr(module, "results")}


def _replace(name: str, rows: pd.DataFrame, path: Path) -> None:
    rows = rows.dropna(subset="value").assign(simulation=name, value=rows["value"].map("{:.4g}".format))
    if path.exists():
        others = pd.read_csv(path, dtype=str, keep_default_na=False).query("simulation != @name")
        rows = pd.concat([others, rows]).sort_values("simulation", kind="stable")
    with atomic_path(path) as temporary:
        rows[["simulation", *Measured._fields]].to_csv(temporary, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m simulations", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="modules of simulations/; by default all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of repeats")
    parser.add_argument(
        "--into", type=Path, default=TABLE, help="the CSV file; by default docs/simulations.csv"
    )
    arguments = parser.parse_args()
    for name in arguments.names or _simulations():
        try:
            results = importlib.import_module(f"simulations.{name}").results
        except (ModuleNotFoundError, AttributeError):
            parser.error(f"no simulation {name}; there are {', '.join(_simulations())}")
        rows = pd.DataFrame(results(arguments.scale), columns=list(Measured._fields))
        print(rows.to_string(index=False, float_format="{:.4g}".format), flush=True)
        if len(rows):
            _replace(name, rows, arguments.into)


if __name__ == "__main__":
    main()
