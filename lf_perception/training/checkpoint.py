"""A run's checkpoint: weights, optimizer state, settings and progress in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed, nn

from lf_perception.errors import InputError
from lf_perception.training.settings import Settings


@dataclass
class Progress:
    """How far a run has come, by stage or by metric."""

    steps: dict[str, int] = field(default_factory=dict)
    stage_seconds: dict[str, float] = field(default_factory=dict)
    validation: dict[str, float] = field(default_factory=dict)
    discarded_steps: int = 0
    """Steps whose gradient held NaN or infinity."""


class Checkpoint:
    """Only rank 0 needs to hold the file."""

    def __init__(self, path: Path, settings: Settings, process_count: int) -> None:
        self._path, self._identity = path, json.dumps({**asdict(settings), "processes": process_count})

    def restore(self, model: nn.Module, rank: int) -> tuple[Progress, dict[str, Tensor]]:
        """Load the stored weights, if any, into ``model``. Return the progress and the optimizer state."""
        stored: list[Any] = [None]
        if rank == 0 and self._path.exists():
            with safe_open(self._path, "pt") as file:
                stored = [(file.metadata(), load_file(self._path))]
        if distributed.is_initialized():
            distributed.broadcast_object_list(stored)
        if stored[0] is None:
            return Progress(), {}
        metadata, tensors = stored[0]
        weights = {name: value for name, value in tensors.items() if "/" not in name}
        before, now, progress = (
            json.loads(text) for text in (metadata["settings"], self._identity, metadata["progress"])
        )
        if changed := [f"{key} was {value}" for key, value in before.items() if now.get(key) != value]:
            raise InputError(
                f"{self._path} is from a run with other settings ({', '.join(changed)}). "
                "Repeat them to resume, or choose another --out."
            )
        if weights.keys() != model.state_dict().keys() or progress.keys() != asdict(Progress()).keys():
            raise InputError(
                f"{self._path} is from the trainer of an earlier release. Finish the run with that release, "
                "whose model directory will run here, or choose another --out."
            )
        model.load_state_dict(weights)
        return Progress(**progress), {name: value for name, value in tensors.items() if "/" in name}

    def save(self, model: nn.Module, optimizer_state: dict[str, Tensor], progress: Progress) -> None:
        """Replace the file atomically."""
        tensors = {name: value.contiguous() for name, value in {**model.state_dict(), **optimizer_state}.items()}
        partial = self._path.with_suffix(".partial")
        save_file(tensors, partial, {"settings": self._identity, "progress": json.dumps(asdict(progress))})
        partial.replace(self._path)
