"""Training Liu's network: first the synthesis of single views, then the refinement of grids of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from lf_perception.geometry.grids import LIMIT_PX, find_places, nearest_first, square_grid
from lf_perception.imaging.light_field import LightField
from lf_perception.networks.layers import luma_of
from lf_perception.networks.liu import LiuModel, Synthesized
from lf_perception.training.fields import ALL_VIEWS, OwnFields, Pool, images, tensor
from lf_perception.training.grid_examples import photographed, simulated_grid
from lf_perception.training.settings import Settings
from lf_perception.training.stage import Stage

_SIDE, _PATCH_PX, _INSET_PX = 7, 64, 20
_MOST_INPUTS = 7
_SMOOTHNESS = 0.001
_MOST_TARGETS = 15


def _roughness(disparity: Tensor) -> Tensor:
    """The four second derivatives, in L1."""
    return torch.stack([disparity.diff(dim=a).diff(dim=b).abs().mean() for a in (2, 3) for b in (2, 3)]).sum()


def _error(pictures: Tensor, truth: Tensor) -> Tensor:
    return luma_of(pictures - truth).abs().mean()


def _guidance(made: list[Synthesized], known: Tensor, ends: tuple[float, float]) -> Tensor:
    """From true disparity. The terms on logits keep a fast optimizer from driving a softmax to saturation."""
    disparity, levels = torch.cat([each.disparity for each in made]), torch.cat([each.level_logits for each in made])
    places = (known - ends[0]) / (ends[1] - ends[0]) * (levels.shape[1] - 1)
    nearness = (1 - (places - torch.arange(levels.shape[1], device=known.device)[:, None, None]).abs()).clamp(min=0)
    loss = 0.012 * (disparity - known).abs().mean() + 0.004 * functional.cross_entropy(levels, nearness)
    return loss + 2e-5 * torch.cat([each.view_logits for each in made]).square().mean()


class GridSample(NamedTuple):
    """Input views and the target views that they should give."""

    sources: LightField
    targets: LightField
    disparity_range: tuple[float, float]
    is_simulated: bool


class SynthesisStage(Stage[GridSample]):
    """Draws 2 to 7 inputs and one target, and scores the network on them."""

    metric = "fused_psnr_db"

    def __init__(
        self, settings: Settings, model: LiuModel, own: OwnFields, seed: Sequence[int], device: torch.device
    ) -> None:
        super().__init__()
        self.network = model.synthesis
        self._model, self._own, self._device = model, own, device
        self._aided, self._side_px = model.architecture.aided, (settings.patch or _PATCH_PX) + 2 * _INSET_PX
        self._pool = Pool(lambda rng, _: simulated_grid(rng, square_grid(_SIDE), self._side_px, 0.3), seed, reuse=40)

    def _shape(self, rng: Generator) -> tuple[int, int]:
        """The most columns and rows of targets."""
        return 1, 1

    def _targets(self, positions: NDArray[np.float64], rng: Generator) -> list[int]:
        runs = []
        for along, count in zip(positions.T, self._shape(rng), strict=True):
            lines = np.unique(along)
            runs.append(lines[rng.integers(max(len(lines) - count, 0) + 1) :][:count])
        wanted = np.stack(np.meshgrid(*runs), -1).reshape(-1, 2)
        return find_places(positions, wanted) or [int(rng.integers(len(positions)))]

    def _inputs(self, positions: NDArray[np.float64], rng: Generator) -> list[int]:
        if self._aided and rng.random() < 0.45:  # The corners, as rigs and benchmarks mostly have them.
            return list({int((positions @ (x, y)).argmax()) for x in (-1, 1) for y in (-1, 1)})
        return rng.permutation(len(positions))[: rng.integers(2, _MOST_INPUTS + 1)].tolist()

    def _ends(self, field: LightField, rng: Generator) -> tuple[float, float]:
        """The paper's range, or one that hugs the scene as a rig's may."""
        if not self._aided or rng.random() < 0.7:
            return -LIMIT_PX, LIMIT_PX
        assert field.disparity is not None
        low, high = np.quantile(field.disparity[0, ::4, ::4], (0.01, 0.99)).clip(-8, 8)
        return low - rng.uniform(0.3, 3), high + rng.uniform(0.3, 3)

    def _finish(self, targets: list[Synthesized], rows: int) -> Tensor | None:
        """The refined views (T, 3, H, W), in the stage that has them."""
        return None

    def make_sample(self, rng: Generator, index: int) -> GridSample:
        """See ``Stage``."""
        own = self._own.crop(rng, ALL_VIEWS, (self._side_px, self._side_px))
        field = own or self._pool.draw(rng, index)
        inputs, ends = self._inputs(field.positions, rng), self._own.disparity_range if own else self._ends(field, rng)
        field = photographed(field.some(inputs + self._targets(field.positions, rng)), rng, len(inputs), 0.15)
        sources, targets = (
            field.some(range(len(inputs))),
            field.some(len(inputs) + np.lexsort(field.positions[len(inputs) :].T)),
        )
        return GridSample(sources, targets, ends, is_simulated=not own)

    def forward(self, sample: GridSample) -> tuple[Tensor, Tensor]:
        """Return the loss and the PSNR of the targets."""
        sources, targets, ends, is_simulated = sample
        views, made, inner = images(sources.views, self._device), [], slice(_INSET_PX, -_INSET_PX)
        for place in targets.positions:
            order = nearest_first(sources.positions - place)
            geometry = (tensor(numbers, self._device) for numbers in (sources.positions[order] - place, np.array(ends)))
            with torch.set_grad_enabled(torch.is_grad_enabled() and self.network is not self._model.refinement):
                made.append(self._model.synthesis(views[order], *geometry, _INSET_PX))

        truth = images(targets.views[:, inner, inner], self._device)
        disparity, views = torch.cat([each.disparity for each in made]), torch.cat([each.fused for each in made])
        warp = torch.stack([_error(each.warped, true[None]) for each, true in zip(made, truth, strict=True)]).mean()
        loss = (
            warp * (0.3 if self._aided else len(sources.views))
            + _error(views, truth)
            + _SMOOTHNESS * _roughness(disparity)
        )
        if self._aided and is_simulated and targets.disparity is not None:
            known = tensor(targets.disparity[:, None, inner, inner].clip(*ends), self._device)
            loss = loss + _guidance(made, known, ends)
        if (refined := self._finish(made, len(np.unique(targets.positions[:, 1])))) is not None:
            views, loss = refined, loss + _error(refined, truth)
        return 30 * loss, -10 * (luma_of(views.detach() - truth).square().mean() + 1e-5).log10()


class RefinementStage(SynthesisStage):
    """Unaided, all weights learn on whole grids. Aided, only the refinement's do, on parts of a grid."""

    name = "views"
    metric = "psnr_db"

    def __init__(
        self, settings: Settings, model: LiuModel, own: OwnFields, seed: Sequence[int], device: torch.device
    ) -> None:
        super().__init__(settings, model, own, seed, device)
        assert model.refinement is not None
        self._refinement = model.refinement
        self.network = model.refinement if self._aided else model

    def _shape(self, rng: Generator) -> tuple[int, int]:
        if not self._aided:
            return _SIDE, _SIDE
        columns = int(rng.integers(1, _SIDE + 1))
        return (1, 1) if rng.random() < 0.15 else (columns, min(_MOST_TARGETS // columns, _SIDE))

    def _finish(self, targets: list[Synthesized], rows: int) -> Tensor:
        described = torch.cat([self._refinement.describe(each) for each in targets])
        residuals: Tensor = self._refinement(described.unflatten(0, (rows, -1)))
        return torch.cat([each.fused for each in targets]) + residuals
