"""Sizes past which input is refused at once. Each lies well above real use."""

from reliaudit.errors import InputError

FILE_BYTES = 8 * 2**30
UNPACKED_BYTES = 16 * 2**30
POLICY_BYTES = 512 * 2**20
PROTOCOL_BYTES = 2**20
YAML_ALIASES = 200
YAML_NODES = 100_000
NESTING = 32
CLASSES = 50_000
LEVELS_PER_ATTRIBUTE = 50
SLICES = 500
RESAMPLES = 100_000
IMAGE_PIXELS = 100_000_000


def enforce(what: str, amount: int, limit: int, fix: str = "") -> None:
    """Refuse an ``amount`` of ``what`` that is past its ``limit``."""
    if amount > limit:
        raise InputError(f"{what}: {amount:,} is past the limit of {limit:,}. {fix}".strip())
