"""The second stage of training: the renderer, on the finished depth network's own disparity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from lf_perception.geometry.selection import needed_sources
from lf_perception.geometry.sweep import blend_prior, march_steps, plan_search
from lf_perception.imaging.light_field import LightField
from lf_perception.networks.array.encoder import CameraFeatures, normalize_images
from lf_perception.networks.array.partners import PartnerSet
from lf_perception.networks.model import Model
from lf_perception.networks.packing import pixels_of
from lf_perception.networks.warping import Sight
from lf_perception.simulation.flaws import Flaws
from lf_perception.simulation.light_fields import log_uniform, random_light_field
from lf_perception.training.fields import OwnFields, Pool, grey, images, random_symmetry, tensor
from lf_perception.training.stage import Stage

SIZE = (128, 96)
_TARGETS, _TARGETS_AT_ONCE = 6, 4
_CORNERS = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])


@dataclass(frozen=True)
class _Shot:
    """A light field whose first views are sources. Its disparity is theirs, as estimated."""

    field: LightField
    sources: int
    disparity_range: tuple[float, float]


def _simulated_shot(rng: Generator) -> _Shot:
    if rng.random() < 0.65:
        sources, targets = _CORNERS, rng.uniform(-0.1, 1.1, (_TARGETS, 2)).clip(0, 1)
        targets[0] = rng.uniform(-0.3, 1.3, 2)
    else:
        sources = _CORNERS[rng.permutation(4)[: rng.integers(2, 5)]] * 0.6 + rng.uniform(0, 0.4, 2)
        sources, targets = sources + rng.uniform(-0.2, 0.2, sources.shape), rng.random((_TARGETS, 2))
    places = np.concatenate([sources, targets]) - 0.5
    field = random_light_field(rng, places, SIZE, log_uniform(rng, 2, 40), crowded=rng.random() < 0.3)
    assert field.disparity is not None
    low, high = np.quantile(field.disparity[:, ::4, ::4], (0.001, 0.999)).clip(-40, 40) + rng.uniform(0.5, 12, 2) * (
        -1,
        1,
    )
    mismatch, noise = float(rng.choice([0, 0.15], p=[0.7, 0.3])), log_uniform(rng, 0.0005, 0.02)
    blur_px = float(rng.choice([0, 0, rng.uniform(0.3, 1)]))
    cameras = [Flaws.random(rng, mismatch, noise, blur_px) for _ in sources] + [Flaws(blur_px=blur_px)] * _TARGETS
    views = np.stack([flaws.apply(view, rng) for flaws, view in zip(cameras, field.views, strict=True)])
    return _Shot(LightField(grey(views) if rng.random() < 0.08 else views, field.positions), len(sources), (low, high))


def picture_loss(picture: Tensor, truth: Tensor, border_px: int) -> tuple[Tensor, Tensor]:
    """The loss and the PSNR. The loss is in proportion to it, so easy scenes count as hard ones do."""
    error = (picture - truth)[..., border_px:-border_px, border_px:-border_px]
    squared = 0.7 * error.mean(1).square().mean() + 0.3 * error.square().mean()
    return (squared + 3e-5).log(), -10 * (squared.detach() + 1e-7).log10()


class ViewsStage(Stage[tuple[_Shot, list[int]]]):
    """Draws examples and scores the renderer on them."""

    name = "views"
    metric = "psnr_db"

    def __init__(self, model: Model, own: OwnFields, seed: Sequence[int], device: torch.device) -> None:
        super().__init__()
        self.network = model.blender
        self._model, self._own, self._device = model, own, device
        self._pool = Pool(self._shoot, seed, reuse=10)

    @torch.no_grad()
    def _shoot(self, rng: Generator, index: int) -> _Shot:
        patch = self._own.crop(rng, 4 + _TARGETS, SIZE)
        shot = _Shot(patch, min(4, len(patch.views) - 1), self._own.disparity_range) if patch else _simulated_shot(rng)
        views, positions = tensor(shot.field.views[: shot.sources], self._device), shot.field.positions
        network, (low, high) = self._model.depth, shot.disparity_range
        normalized, stride = normalize_images(views), network.config.stride
        features, maps = network.encoder(normalized), []
        for source in range(shot.sources):
            order = np.roll(np.arange(shot.sources), -source)
            search = plan_search(positions[order[1:]] - positions[source], (low, high), stride)
            partners = PartnerSet(((1, shot.sources - 1),), tensor(search.offsets, self._device))
            ordered, planes_px = (
                CameraFeatures(*(each[order] for each in features)),
                tensor(search.planes_px, self._device),
            )
            parallax_px = network(
                normalized[[source]].permute(0, 3, 1, 2), ordered, partners, planes_px[None]
            ).pixels.disparity
            maps.append((functional.pixel_shuffle(parallax_px, stride // 2)[0, 0] / search.baseline).clamp(low, high))
        return replace(shot, field=replace(shot.field, disparity=torch.stack(maps).cpu().numpy()))

    def make_sample(self, rng: Generator, index: int) -> tuple[_Shot, list[int]]:
        """Return a light field and the indices of a few targets, which share the work on the sources."""
        shot = self._pool.draw(rng, index)
        targets = rng.permutation(np.arange(shot.sources, len(shot.field.views)))[:_TARGETS_AT_ONCE].tolist()
        return replace(shot, field=random_symmetry(shot.field, rng)), targets

    def forward(self, sample: tuple[_Shot, list[int]]) -> tuple[Tensor, Tensor]:
        """Return the mean loss and PSNR of the targets."""
        (shot, targets), cell_px, device = sample, self._model.architecture.cell_px, self._device
        field = shot.field
        assert field.disparity is not None
        colours, disparity, bounds = self._model.sources(
            pixels_of(tensor(field.views[: shot.sources], device)), tensor(field.disparity, device)[:, None]
        )
        scores = []
        for target in targets:
            arms = field.positions[: shot.sources] - field.positions[target]
            prior = blend_prior(arms)
            used = needed_sources(prior, self._model.architecture.pair_share)
            geometry = arms[used], prior[used], march_steps(shot.disparity_range, np.abs(arms).max(), cell_px)
            offsets, priors, steps = (tensor(array, device) for array in geometry)
            sight = Sight(disparity, bounds, offsets, torch.ones(2, device=device), tensor(used, device).int())
            view = self.network(colours, sight, priors, steps)
            scores.append(torch.stack(picture_loss(view / 255, images(field.views[[target]], device), border_px=6)))
        loss, psnr_db = torch.stack(scores).mean(0)
        return loss, psnr_db.detach()
