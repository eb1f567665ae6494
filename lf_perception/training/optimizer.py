"""The optimizers of a stage and their learning rate schedule."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from lf_perception.training.settings import Settings

_WARM_UP_STEPS = 100
_MOMENTUM, _WEIGHT_DECAY = 0.95, 0.08
_OUTPUT_LAYERS = ("head", "score_gate", "filters", "layout_embedding")
"""Their rows have unrelated scales, so orthogonal updates do not suit them."""


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Bring all singular values of each of (N, rows, columns) near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalize(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    matrices = matrices.bfloat16() if matrices.is_cuda else matrices
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices.float()


class ConvMuon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024) for convolution kernels, with updates of the size of AdamW's.

    ``torch.optim.Muon`` takes only 2-D weights, and iterates in bfloat16, which is twenty times slower on CPUs without
    it. Kernels of one shape are updated in one batch, and nothing synchronizes with the host.
    """

    def __init__(self, kernels: Iterable[nn.Parameter], learning_rate: Tensor) -> None:
        by_shape = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": learning_rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Apply the gradients."""
        for group in self.param_groups:
            kernels = group["params"]
            gradients = torch.stack([kernel.grad for kernel in kernels]).flatten(2)
            if not (state := self.state[kernels[0]]):
                state["momentum"] = torch.zeros_like(gradients)
            nesterov = gradients.lerp(state["momentum"].lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM)
            scale = 0.2 * max(gradients.shape[1:]) ** 0.5
            weights = torch.stack(kernels)
            updates = (_orthogonalize(nesterov) * scale).reshape(weights.shape).add(weights, alpha=_WEIGHT_DECAY)
            torch._foreach_sub_(kernels, list(updates * group["lr"]))


def make_optimizers(network: nn.Module, settings: Settings) -> list[torch.optim.Optimizer]:
    """Return Adam and, unless ``settings`` ask for Adam alone, Muon for the hidden layers."""
    parameters = dict(network.named_parameters())
    device = next(network.parameters()).device
    rate, on_gpu = torch.tensor(settings.learning_rate, device=device), device.type == "cuda"
    if settings.optimizer == "adam":
        return [torch.optim.Adam(parameters.values(), rate, foreach=on_gpu, capturable=on_gpu)]
    kernels = [
        parameters.pop(name)
        for name, weight in list(parameters.items())
        if weight.ndim > 1
        and weight.shape[0] >= 8
        and weight.shape[1] >= 3
        and not set(name.split(".")) & {*_OUTPUT_LAYERS}
    ]
    adam = torch.optim.Adam(parameters.values(), rate, (0.9, 0.99), foreach=on_gpu, capturable=on_gpu)
    return [adam, ConvMuon(kernels, rate)] if kernels else [adam]


def compute_learning_rate(settings: Settings, step: int, fraction: float) -> float:
    """Return the rate at ``step``, when ``fraction`` of the stage is done.

    Plain Adam halves it at fixed steps, as the papers do. Otherwise it warms up, then falls linearly to zero.
    """
    if settings.optimizer == "adam":
        return settings.learning_rate / 2 ** (step // settings.halve_every if settings.halve_every else 0)
    return settings.learning_rate * min((step + 1) / _WARM_UP_STEPS, 1 - fraction)
