"""The second stage of training a focal model: the sharp image and the views, on the depth network's own disparity."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from lf_perception.geometry.cross_blur import layer_prior, plan_focus_sweep
from lf_perception.geometry.sweep import march_steps
from lf_perception.networks.model import FocalModel
from lf_perception.networks.renderer import source_colours
from lf_perception.networks.surfaces import disparity_bounds, find_surfaces
from lf_perception.training import stack_examples
from lf_perception.training.fields import OwnFields, Pool, images, tensor
from lf_perception.training.focal_depth_stage import stack_pool, sweep_tensors
from lf_perception.training.stack_examples import Stack
from lf_perception.training.stage import Stage
from lf_perception.training.views_stage import picture_loss

_REUSE = 4
_EstimatedStack = tuple[Stack, tuple[float, float], Tensor]
"""A stack, its disparity range and its estimated disparity."""


class FocalViewsStage(Stage[tuple[_EstimatedStack, int]]):
    """Draws examples and scores the sharpener, the uncoverer and the renderer on them."""

    name = "views"
    metric = "psnr_db"

    def __init__(self, model: FocalModel, own: OwnFields, seed: Sequence[int], device: torch.device) -> None:
        super().__init__()
        self.network = nn.ModuleList([model.sharpener, model.uncoverer, model.renderer])
        self._model, self._device, self._stacks = model, device, stack_pool(own, seed)
        self._pool = Pool(self._shoot, seed, _REUSE)

    @torch.no_grad()
    def _shoot(self, rng: Generator, index: int) -> _EstimatedStack:
        stack = stack_examples.photograph(self._stacks.draw(rng, index * _REUSE), rng)
        limits = stack_examples.search_range(stack, rng, cut_share=0)
        sweep = plan_focus_sweep(stack.focus, limits, stack.shape, self._model.architecture.spacing_px)
        estimate, _ = self._model.depth(images(stack.planes, self._device), *sweep_tensors(sweep, self._device))
        return stack, limits, (estimate.disparity * sweep.unit_px).clamp(*limits)

    def make_sample(self, rng: Generator, index: int) -> tuple[_EstimatedStack, int]:
        """Return a stack and the index of a target view."""
        estimated = self._pool.draw(rng, index)
        return estimated, int(rng.integers(1, len(estimated[0].sharp.views)))

    def forward(self, sample: tuple[_EstimatedStack, int]) -> tuple[Tensor, Tensor]:
        """Return the loss of the sharp image and of the view, and the view's PSNR."""
        (stack, limits, disparity), target = sample
        model, device, cell_px = self._model, self._device, self._model.architecture.cell_px
        planes, focus, truth = (
            images(stack.planes, device),
            tensor(stack.focus, device),
            images(stack.sharp.views, device),
        )
        sharp = model.sharpener(planes, disparity, focus)
        colours, layers = model.uncoverer(planes, sharp, disparity, focus)
        place = stack.sharp.positions[target]
        geometry = -np.stack([place, place]), layer_prior(place), march_steps(limits, np.abs(place).max(), cell_px)
        offsets, prior, steps = (tensor(array, device) for array in geometry)
        surfaces = find_surfaces(layers, disparity_bounds(layers, cell_px), offsets, steps, cell_px)
        view = model.renderer(source_colours(colours), layers, surfaces, offsets, prior, torch.ones(2, device=device))
        loss, psnr_db = picture_loss(view, truth[target, None], border_px=12)
        return loss + 0.7 * picture_loss(sharp, truth[:1], border_px=4)[0], psnr_db
