"""``reliaudit run``."""

from pathlib import Path
from typing import Annotated

import typer


def run(
    protocol: Annotated[Path, typer.Argument(help="The protocol's YAML file.")],
    profile: Annotated[str | None, typer.Option(help="One of the protocol's profiles.")] = None,
    overrides: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
    out: Path = Path("reliaudit-results"),
    cache: Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> None:
    """Run a whole experiment from a YAML protocol."""
    from rich.console import Console

    from reliaudit.protocol import run_protocol

    run_protocol(
        protocol,
        profile=profile,
        overrides=overrides or (),
        out=out,
        cache=cache,
        jobs=jobs,
        scheduler=scheduler,
        console=Console(stderr=True),
    )
