"""The first stage of training a focal model: disparity and confidence."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from lf_perception.geometry.cross_blur import TOLERANCE, FocusSweep
from lf_perception.geometry.sweep import PLANE_SPACING_PX
from lf_perception.networks.model import FocalModel
from lf_perception.networks.volume import Estimate
from lf_perception.training import stack_examples
from lf_perception.training.fields import ALL_VIEWS, OwnFields, Pool, images, tensor
from lf_perception.training.stage import Stage

_WALL_SHARE = 0.2


def _penalty(error_px: Tensor) -> Tensor:
    """Concave, so that at an edge one surface costs less than a blend of both."""
    return (error_px.abs() / 0.4).log1p()


def _compute_supervised_loss(estimate: Estimate, truth: Tensor, planes: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the percentage of pixels off by more than ``TOLERANCE``, which confidence predicts."""
    in_range = ((truth > planes[0]) & (truth < planes[-1])).float()
    labelled = (~truth.isnan()).float()
    truth = truth.nan_to_num(1e4, 1e4, 1e4)

    # Each cell's target is the distribution of its pixels over the planes.
    nearness = (1 - (planes[:, None, None] - truth[..., ::2, 1::2]).abs() / PLANE_SPACING_PX).clamp(min=0)
    target = functional.avg_pool2d(nearness * in_range[..., ::2, 1::2], 2)
    loss = -0.6 * (target * estimate.plane_logits.log_softmax(1)).sum(1).mean()
    side = truth.shape[-1] // estimate.steps[0][0].shape[-1]
    blocks, counted = (functional.pixel_unshuffle(part, side).transpose(0, 1) for part in (truth, in_range))
    for candidates, weights in estimate.steps:
        # Each block against all its true pixels.
        expected = (weights * _penalty(candidates - blocks)).sum(1, keepdim=True)
        loss = loss + (expected * counted).mean() * (1.2 / len(estimate.steps))
    error_px = estimate.disparity - truth
    right = (error_px.abs() < TOLERANCE).float()
    loss = loss + (_penalty(error_px) * in_range).mean()
    loss = loss + 0.6 * functional.binary_cross_entropy_with_logits(estimate.confidence_logit, right, labelled)
    return loss, 100 * ((1 - right) * in_range).sum() / in_range.sum().clamp(min=1)


def sweep_tensors(sweep: FocusSweep, device: torch.device) -> list[Tensor]:
    """The focal depth network's arguments after the images."""
    fields = sweep.planes, sweep.focus, sweep.filters, sweep.traits, np.array([sweep.unit_px])
    return [tensor(field, device) for field in fields]


def stack_pool(own: OwnFields, seed: Sequence[int]) -> Pool[stack_examples.Stack]:
    """Stacks from simulation and from the user's light fields."""

    def make(rng: Generator, index: int) -> stack_examples.Stack:
        patch = own.crop(rng, ALL_VIEWS, (stack_examples.SIZE, stack_examples.SIZE))
        return (patch and stack_examples.own_stack(patch, own.disparity_range)) or stack_examples.simulated_stack(rng)

    return Pool(make, seed, reuse=40)


class FocalDepthStage(Stage[list[Tensor]]):
    """Draws examples and scores the focal depth network on them."""

    metric = "bad_percent"

    def __init__(self, model: FocalModel, own: OwnFields, seed: Sequence[int], device: torch.device) -> None:
        super().__init__()
        self.network, self._device, self._pool = model.depth, device, stack_pool(own, seed)
        self._spacing_px = model.architecture.spacing_px

    def make_sample(self, rng: Generator, index: int) -> list[Tensor]:
        """Return the true disparity, then the network's arguments."""
        if rng.random() < _WALL_SHARE:
            stack = stack_examples.simulated_wall(rng)
        else:  # Most errors are at outlines, so scenes with many come up more often.
            stack = max((self._pool.draw(rng, index) for _ in range(rng.integers(1, 4))), key=lambda s: s.outlines)
        planes, sweep, truth = stack_examples.depth_example(stack, rng, self._spacing_px)
        known = tensor(truth, self._device)[None, None]
        return [known, images(planes, self._device), *sweep_tensors(sweep, self._device)]

    def forward(self, sample: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the loss and the percentage of bad pixels."""
        known, planes, *numbers = sample
        estimate, _ = self.network(planes, *numbers)
        loss, bad_percent = _compute_supervised_loss(estimate, known, numbers[0])
        # Blur places an outline less surely than parallax does. Where it is in doubt, a middle value is the better.
        in_range = (known > numbers[0][0]) & (known < numbers[0][-1])
        squared = torch.where(in_range, estimate.disparity - known.nan_to_num(0, 0, 0), 0).square().mean()
        return loss + 0.8 * (squared + 0.3).log(), bad_percent
