"""Weights and the state of an unfinished training, as safetensors."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from reliaudit import atomic_path

Tensors = dict[str, Tensor]


def _checksum(tensors: Tensors, notes: str) -> str:
    checksum = hashlib.sha256(notes.encode())
    for name in sorted(tensors):
        checksum.update(name.encode() + tensors[name].numpy().tobytes())
    return checksum.hexdigest()


def save(path: Path, tensors: Tensors, notes: dict[str, Any]) -> None:
    """Write tensors and JSON notes as one file, so that the two always belong together."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(notes)
    with atomic_path(path) as draft:
        draft.write_bytes(
            safetensors.torch.save(tensors, {"notes": text, "sha256": _checksum(tensors, text)})
        )


def load(path: Path) -> tuple[Tensors, dict[str, Any]] | None:
    """Read what `save` wrote, or None if there is nothing whole to read."""
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        if header.get("sha256") == _checksum(tensors, header.get("notes", "")):
            return tensors, json.loads(header["notes"])
    except SafetensorError:
        pass
    warnings.warn(f"{path} is damaged, so this model is trained again.", stacklevel=2)
    return None


def prefixed(prefix: str, tensors: Tensors) -> Tensors:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Tensors) -> Tensors:
    """Undo `prefixed`, leaving out all other tensors."""
    start = f"{prefix}/"
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}


def optimiser_tensors(optimiser: torch.optim.Optimizer) -> Tensors:
    states = optimiser.state_dict()["state"]
    return {f"{index}/{name}": value for index, state in states.items() for name, value in state.items()}


def restore_optimiser(optimiser: torch.optim.Optimizer, tensors: Tensors) -> None:
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    states: dict[int, Tensors] = {}
    for key, value in tensors.items():
        index, name = key.split("/")
        # The fused optimiser walks raw memory, so a moment must be laid out as its parameter is.
        laid_out = torch.empty_like(parameters[int(index)]).copy_(value) if value.dim() else value
        states.setdefault(int(index), {})[name] = laid_out
    optimiser.load_state_dict({**optimiser.state_dict(), "state": states})
