"""One optimizer step: eager, averaged over processes, or compiled and replayed as a CUDA graph."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils._pytree import tree_leaves, tree_map_only

from lf_perception.training.optimizer import make_optimizers
from lf_perception.training.settings import Settings
from lf_perception.training.stage import Stage

_STEPS_BEFORE_CAPTURE = 3


class TrainingStep:
    """Updates a stage's network from one step's samples, with no host synchronization."""

    def __init__(self, stage: Stage[Any], settings: Settings, device: torch.device) -> None:
        self.optimizers = make_optimizers(stage.network, settings)
        self.nonfinite_count = torch.zeros((), device=device)
        """Steps whose gradient held NaN or infinity, and was discarded."""
        self._parameters, self._device = list(stage.network.parameters()), device
        is_static_on_gpu = device.type == "cuda" and stage.has_static_shapes
        self._mixed_precision, self._clips = settings.bfloat16 or is_static_on_gpu, settings.optimizer != "adam"
        self._parallel = (
            DistributedDataParallel(stage, find_unused_parameters=True) if distributed.is_initialized() else None
        )
        module: nn.Module = self._parallel or stage
        self._compute_loss = torch.compile(module, dynamic=False) if is_static_on_gpu else module
        self._update: Callable[[Sequence[Any]], None] = (
            _GraphedUpdate(self._update_weights) if is_static_on_gpu and not self._parallel else self._update_weights
        )

    def _update_weights(self, samples: Sequence[Any]) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        for index, sample in enumerate(samples, 1):
            with self._parallel.no_sync() if self._parallel and index < len(samples) else nullcontext():
                with torch.autocast(self._device.type, torch.bfloat16, self._mixed_precision, cache_enabled=False):
                    loss, _ = self._compute_loss(sample)
                loss.backward()
        for parameter in self._parameters:
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        gradients: list[Any] = [parameter.grad for parameter in self._parameters]
        norm = nn.utils.get_total_norm(gradients)
        self.nonfinite_count += ~norm.isfinite()
        torch._foreach_mul_(gradients, norm.isfinite() / (norm.clamp(min=1) if self._clips else 1))
        for gradient in gradients:
            gradient.nan_to_num_(0, 0, 0)
        for optimizer in self.optimizers:
            optimizer.step()

    def __call__(self, samples: Sequence[Any], learning_rate: float) -> None:
        """Take the step."""
        self.optimizers[0].param_groups[0]["lr"].fill_(learning_rate)  # All groups share this tensor.
        self._update(samples)

    def get_state(self) -> dict[str, Tensor]:
        """Return the optimizers' tensors under names that contain a slash, as no weight's does."""
        return {
            f"{number}/{index}/{key}": value
            for number, optimizer in enumerate(self.optimizers)
            for index, state in optimizer.state_dict()["state"].items()
            for key, value in state.items()
        }

    def set_state(self, tensors: dict[str, Tensor]) -> None:
        """Restore the result of ``get_state``."""
        for number, optimizer in enumerate(self.optimizers):
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            for name, value in tensors.items():
                if name.startswith(f"{number}/"):
                    _, index, key = name.split("/")
                    optimizer.state[parameters[int(index)]][key] = value.to(self._device, copy=True)


class _GraphedUpdate:
    """Runs the first steps on a side stream, as capture requires, and then replays the step as one CUDA graph."""

    def __init__(self, update: Callable[[Sequence[Any]], None]) -> None:
        self._update, self._step_count = update, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._inputs: Sequence[Any] = ()

    def __call__(self, samples: Sequence[Any]) -> None:
        self._inputs = self._inputs or tree_map_only(
            Tensor, lambda tensor: tensor.clone(memory_format=torch.contiguous_format), samples
        )
        for target, source in zip(tree_leaves(self._inputs), tree_leaves(samples), strict=True):
            if isinstance(target, Tensor):
                target.copy_(source)
        self._step_count += 1
        if self._step_count <= _STEPS_BEFORE_CAPTURE:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._update(self._inputs)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if self._step_count == _STEPS_BEFORE_CAPTURE + 1:
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._update(self._inputs)
        self._graph.replay()
