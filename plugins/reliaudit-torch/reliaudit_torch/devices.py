"""Choosing a device and a precision, and seeding without side effects."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any, TypeAlias

import torch

from reliaudit import InputError

Device: TypeAlias = torch.device | str | None

_FIRST_BFLOAT16_GPU = (8, 0)


def best_device(name: Device = None) -> torch.device:
    """Return the device named, or else CUDA, Apple's MPS or the CPU, whichever is there first.

    In a worker of ``reliaudit run --jobs``, CUDA without a number is that worker's turn among the GPUs.

    Examples
    --------
    >>> best_device("cpu")
    device(type='cpu')
    """
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name is None or name == "auto":
        name = next(kind for kind in present if present[kind])
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be auto, cpu, mps, cuda or cuda:N; got {name!r}.") from None
    if not present.get(device.type, True):
        raise InputError(
            f"device is {str(name)!r}, but torch finds none here. Leave it out to take the best."
        )
    if device.type != "cuda":
        return device
    count, worker = torch.cuda.device_count(), os.environ.get("RELIAUDIT_WORKER", "")
    if device.index is not None and device.index >= count:
        raise InputError(f"device is {str(name)!r}, but torch finds {count} GPU(s) here, numbered from 0.")
    return (
        torch.device("cuda", int(worker) % count) if device.index is None and worker.isdecimal() else device
    )


def needs_contiguous(device: torch.device) -> bool:
    """Tell whether channels last is unsafe: on MPS, batch norm has given wrong gradients for it."""
    return device.type == "mps"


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
def true_float32() -> Iterator[None]:
    """Keep torch from rounding float32 operands to TF32, as it does by default in CUDA's convolutions."""
    backends: Any = torch.backends
    operations = []
    if hasattr(backends, "fp32_precision"):  # newer versions have a switch for each operation
        cudnn, mkldnn = backends.cudnn, backends.mkldnn
        operations = [backends.cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]
    with ExitStack() as undo:
        for operation in operations:
            undo.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
        # The older switches must agree with those, but cannot be read once a caller has made them differ.
        with suppress(RuntimeError):
            undo.callback(setattr, backends.cudnn, "allow_tf32", backends.cudnn.allow_tf32)
            backends.cudnn.allow_tf32 = False
        with suppress(RuntimeError):
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        for operation in operations:
            operation.fp32_precision = "ieee"
        yield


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
