"""Choosing a device and a precision, and seeding without side effects."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeAlias

import torch

from reliaudit import InputError

Device: TypeAlias = torch.device | str | None

_FIRST_BFLOAT16_GPU = (8, 0)


def best_device(name: Device = None) -> torch.device:
    """Return the device named, or else CUDA, Apple's MPS or the CPU, whichever is there first.

    Examples
    --------
    >>> best_device("cpu")
    device(type='cpu')
    """
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name is None or name == "auto":
        return torch.device(next(kind for kind in present if present[kind]))
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be auto, cpu, mps, cuda or cuda:N; got {name!r}.") from None
    if not present.get(device.type, True):
        raise InputError(
            f"device is {str(name)!r}, but torch finds none here. Leave it out to take the best."
        )
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Tell whether the hardware computes in bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= _FIRST_BFLOAT16_GPU
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device) -> AbstractContextManager[object]:
    """Compute in bfloat16 within this context where that is faster, and as before elsewhere.

    Examples
    --------
    >>> with autocast(best_device()):
    ...     product = torch.eye(2) @ torch.eye(2)
    """
    return torch.autocast(device.type, torch.bfloat16) if has_fast_bfloat16(device) else nullcontext()


def precision(device: torch.device, *, mixed: bool) -> AbstractContextManager[object]:
    """Compute as `autocast` does, or else in the model's own precision, even within a caller's autocast."""
    return autocast(device) if mixed else torch.autocast(device.type, enabled=False)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the generators of the CPU and of ``device``, and put them back afterwards."""
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        # torch.manual_seed would also reseed every other GPU, whose state is not put back.
        torch.default_generator.manual_seed(seed)
        for accelerator in accelerators:
            state = torch.Generator(accelerator).manual_seed(seed).get_state()
            torch.get_device_module(accelerator).set_rng_state(state, accelerator)
        yield
