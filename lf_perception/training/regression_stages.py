"""Training Huang's network and EPINet: true disparity, an L1 loss, and batches of patches."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from lf_perception.errors import InputError
from lf_perception.geometry.grids import DENSE_SIDE, LIMIT_PX, STAR, STREAMS, benchmark_focus, find_places, square_grid
from lf_perception.imaging.light_field import LightField
from lf_perception.networks.epinet import MARGIN_PX, EpiModel
from lf_perception.networks.huang import HuangModel
from lf_perception.networks.layers import luma_of
from lf_perception.simulation.stacks import shift_and_add
from lf_perception.training.fields import ALL_VIEWS, OwnFields, Pool, images, tensor
from lf_perception.training.grid_examples import photographed, simulated_grid
from lf_perception.training.settings import Settings
from lf_perception.training.stage import Stage

_PATCH_PX, _SCENE_PX = 125, 128
_SHIFT_PX = 12
"""The most that adding up a stack moves a view."""


class _RegressionStage(Stage[tuple[Tensor, Tensor]]):
    """A scene is a ``LightField`` of the network's input images, with one map of disparity."""

    def __init__(self, settings: Settings, own: OwnFields, seed: Sequence[int], device: torch.device) -> None:
        super().__init__()
        self.examples_per_sample, self._patch_px = settings.batch, settings.patch or _PATCH_PX
        self._own, self._device, self._side_px = own, device, max(self._patch_px, _SCENE_PX)
        self._pool = Pool(lambda rng, _: self._scene(rng), seed, reuse=30)

    def _grid(self, rng: Generator, positions: NDArray[np.float64], side_px: int) -> LightField:
        """Views at these places, with the disparity from place (0, 0)."""
        field = self._own.crop(rng, ALL_VIEWS, (side_px, side_px))
        if field is None:
            field = simulated_grid(rng, positions, side_px, 0.6)
            assert field.disparity is not None
            return LightField(field.views, positions, field.disparity[[np.abs(positions).sum(1).argmin()]])
        found = find_places(field.positions - field.positions[0], positions)
        if found is None or field.disparity is None:
            raise InputError(
                f"This network learns from {DENSE_SIDE}x{DENSE_SIDE} views with the true disparity of the centre, as "
                "HCI's scenes have them. Leave other light fields out of --data."
            )
        return LightField(field.views[found], positions, field.disparity[:1])

    @abstractmethod
    def _scene(self, rng: Generator) -> LightField: ...

    @abstractmethod
    def _example(self, patch: LightField, rng: Generator) -> tuple[Tensor, Tensor]:
        """The network's input and its true output."""

    def _patch(self, rng: Generator, number: int) -> LightField:
        scene, (top, left) = self._pool.draw(rng, number), rng.integers(self._side_px - self._patch_px + 1, size=2)
        assert scene.disparity is not None
        window = slice(None), slice(top, top + self._patch_px), slice(left, left + self._patch_px)
        patch = LightField(scene.views[window], scene.positions, scene.disparity[window])
        return photographed(patch, rng, len(patch.views), 0.05)

    def make_sample(self, rng: Generator, index: int) -> tuple[Tensor, Tensor]:
        """Return a batch of inputs and their true disparity, as batch norm needs the whole batch at once."""
        count = self.examples_per_sample
        inputs, truth = zip(*(self._example(self._patch(rng, index * count), rng) for _ in range(count)), strict=True)
        return torch.stack(inputs), torch.stack(truth)

    def forward(self, sample: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the L1 loss and the RMSE."""
        inputs, truth = sample
        error = (self.network(inputs) - truth.clamp(-LIMIT_PX, LIMIT_PX)).nan_to_num(0)
        return error.abs().mean(), error.detach().square().mean().sqrt()


class HuangStage(_RegressionStage):
    """For one number of planes."""

    def __init__(
        self,
        settings: Settings,
        planes: int,
        model: HuangModel,
        own: OwnFields,
        seed: Sequence[int],
        device: torch.device,
    ) -> None:
        super().__init__(settings, own, seed, device)
        self.name, self.metric = f"{planes} planes", f"rmse_px_{planes}_planes"
        self.network, self._focus = model.networks[str(planes)], benchmark_focus(planes).tolist()

    def _scene(self, rng: Generator) -> LightField:
        field, inner = (
            self._grid(rng, square_grid(DENSE_SIDE), self._side_px + 2 * _SHIFT_PX),
            slice(_SHIFT_PX, -_SHIFT_PX),
        )
        assert field.disparity is not None
        planes = shift_and_add(field, self._focus)[:, inner, inner]
        return LightField(planes, np.zeros((len(planes), 2)), field.disparity[:, inner, inner])

    def _example(self, patch: LightField, rng: Generator) -> tuple[Tensor, Tensor]:
        assert patch.disparity is not None
        return images(patch.views, self._device), tensor(patch.disparity, self._device)


class EpiStage(_RegressionStage):
    """On the 33 views that the four streams read."""

    metric = "rmse_px"

    def __init__(
        self, settings: Settings, model: EpiModel, own: OwnFields, seed: Sequence[int], device: torch.device
    ) -> None:
        super().__init__(settings, own, seed, device)
        self.network = model

    def _scene(self, rng: Generator) -> LightField:
        return self._grid(rng, STAR, self._side_px)

    def _example(self, patch: LightField, rng: Generator) -> tuple[Tensor, Tensor]:
        assert patch.disparity is not None
        views, inner = patch.views[find_places(patch.positions, STREAMS)], slice(MARGIN_PX, -MARGIN_PX)
        return luma_of(images(views, self._device))[:, 0], tensor(patch.disparity[:, inner, inner], self._device)
