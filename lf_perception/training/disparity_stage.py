"""The first stage of training an array's model: disparity and confidence."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from lf_perception.geometry.sweep import plan_search
from lf_perception.imaging.light_field import LightField
from lf_perception.networks.array.encoder import normalize_images
from lf_perception.networks.array.network import DisparityNetwork
from lf_perception.networks.array.ops import get_sample_centers
from lf_perception.networks.array.partners import BatchLayout, PartnerSet
from lf_perception.networks.model import Model
from lf_perception.training.depth_batches import MAX_RANGE_PX, DepthBatch, DepthBatchRenderer
from lf_perception.training.disparity_loss import compute_disparity_loss
from lf_perception.training.fields import OwnFields, Pool, tensor
from lf_perception.training.settings import Settings
from lf_perception.training.stage import Stage

OWN_CROP_SIZE = (192, 128)
_UNMEASURABLE_PX = 1e4
_PADDED_FRACTION, _ENLARGED_FRACTION = 0.15, 0.07


class _Sizes(NamedTuple):
    """Rendering costs a CPU several training steps, so it reuses each scene more often, through smaller crops."""

    rendered: tuple[int, int]
    cropped: tuple[int, int]
    reuse: int
    pool_size: int
    texture_count: int


_SIZES = {"cpu": _Sizes((320, 160), (256, 128), 12, 300, 128), "cuda": _Sizes((480, 288), (448, 256), 3, 32, 512)}
_make_renderer = lru_cache(1)(DepthBatchRenderer)


class DisparitySample(NamedTuple):
    """A batch, and what is needed to interpret it."""

    batch: DepthBatch
    layout: BatchLayout
    max_range_px: int
    has_truth: bool


def plan_layout(example_count: int) -> BatchLayout:
    """Return 60% pairs, and divide the other examples between two and three partners."""
    with_three, with_two = (example_count + 2) // 4, example_count // 6
    groups = (example_count - with_two - with_three, 1), (with_two, 2), (with_three, 3)
    return tuple(group for group in groups if group[0])


def _augment_batch(batch: DepthBatch, size: tuple[int, int], rng: Generator) -> DepthBatch:
    """Crop and mirror the batch, swap red and blue, and sometimes imitate padded or enlarged images."""
    left, top = rng.integers(np.subtract(batch.images.shape[:1:-1], size) + 1)
    width, height = np.subtract(size, rng.integers(32, size=2) * (rng.random() < _PADDED_FRACTION)).tolist()
    images, truth_px = (
        maps[..., top : top + height, left : left + width] for maps in (batch.images, batch.disparity_px)
    )
    offsets = batch.offsets
    if rng.random() < 0.5:
        images, truth_px, offsets = images.flip(3), truth_px.flip(3), torch.cat([-offsets[:, :1], offsets[:, 1:]], 1)
    if rng.random() < 0.5:
        images = images.flip(1)
    if (width, height) != size:
        padding = 0, size[0] - width, 0, size[1] - height
        images = functional.pad(images.float(), padding, "replicate").to(torch.uint8)
        truth_px = functional.pad(truth_px, padding, value=_UNMEASURABLE_PX)
    if rng.random() < _ENLARGED_FRACTION:
        enlarged = functional.interpolate(functional.avg_pool2d(images.float(), 2), scale_factor=2, mode="bicubic")
        images = enlarged.round().clamp(0, 255).to(torch.uint8)
    return batch._replace(images=images, offsets=offsets, disparity_px=truth_px)


def _compute_photometric_loss(disparity_px: Tensor, images: Tensor, partners: PartnerSet) -> Tensor:
    """Without ground truth: the best partner, warped by ``disparity_px`` (1, 1, H, W), should match the reference."""
    centers = get_sample_centers(images.shape[2], images.shape[3], 1, images.device)
    residual = partners.warp(images[1:], centers, disparity_px, 1)[:, :, 0] - images[:1]
    return 10 * functional.avg_pool2d(residual.abs().mean(1, keepdim=True), 3, 1).amin(0).mean()


class DisparityStage(Stage[DisparitySample]):
    """Trains on batches that are rendered on the training device, and on patches of the user's light fields."""

    metric = "bad_percent"
    network: DisparityNetwork

    def __init__(
        self, settings: Settings, model: Model, own: OwnFields, seed: Sequence[int], device: torch.device
    ) -> None:
        super().__init__()
        self.network, self._own, self._device, self._sizes = model.depth, own, device, _SIZES[device.type]
        self.examples_per_sample, self.has_static_shapes = settings.batch, not own.fields
        self._layout = plan_layout(settings.batch)
        self._pool = Pool(self._render_batch, seed, self._sizes.reuse, self._sizes.pool_size)

    def _render_batch(self, rng: Generator, index: int) -> DepthBatch:
        renderer = _make_renderer(self._layout, self._sizes.rendered, self._device, self._sizes.texture_count)
        return renderer.render_batch(int(rng.integers(2**31)))

    def _make_own_sample(self, field: LightField) -> DisparitySample:
        offsets = field.positions[1:] - field.positions[0]
        search = plan_search(offsets, self._own.disparity_range, self.network.config.stride)
        range_px = len(search.planes_px) * self.network.config.stride
        truth = np.full(field.views.shape[1:3], np.nan) if field.disparity is None else field.disparity[0]
        truth_px = tensor(truth[None, None] * search.baseline, self._device).nan_to_num(*[_UNMEASURABLE_PX] * 3)
        geometry = (
            tensor(values, self._device) for values in (search.offsets, search.planes_px[:1], np.array([range_px]))
        )
        offsets_tensor, first_plane_px, ranges_px = geometry
        images = tensor(field.views, self._device).permute(0, 3, 1, 2)
        batch = DepthBatch(images, offsets_tensor, first_plane_px, ranges_px, truth_px)
        return DisparitySample(batch, ((1, len(offsets)),), range_px, not np.isnan(truth).all())

    def make_sample(self, rng: Generator, index: int) -> DisparitySample:
        """See ``Stage``."""
        if patch := self._own.crop(rng, 3, OWN_CROP_SIZE):
            return self._make_own_sample(patch)
        batch = _augment_batch(self._pool.draw(rng, index), self._sizes.cropped, rng)
        return DisparitySample(batch, self._layout, MAX_RANGE_PX, has_truth=True)

    def forward(self, sample: DisparitySample) -> tuple[Tensor, Tensor]:
        """Return the loss, and the percentage of pixels that are over 1 px off."""
        batch, stride = sample.batch, self.network.config.stride
        images, partners = normalize_images(batch.images), PartnerSet(sample.layout, batch.offsets)
        distances_px = torch.arange(0, sample.max_range_px, stride, device=images.device)
        planes_px, plane_mask = batch.first_plane_px[:, None] + distances_px, distances_px < batch.range_px[:, None]
        features = self.network.encoder(images.permute(0, 2, 3, 1))
        prediction = self.network(images[: partners.example_count], features, partners, planes_px, plane_mask.float())
        if not sample.has_truth:
            disparity_px = functional.pixel_shuffle(prediction.pixels.disparity, stride // 2)
            return _compute_photometric_loss(disparity_px, images, partners), torch.tensor(torch.nan)
        return compute_disparity_loss(prediction, batch.disparity_px, batch.first_plane_px, batch.range_px)
