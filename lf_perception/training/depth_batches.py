"""Batches for the array depth network, rendered and augmented on the training device."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lf_perception.simulation.procedural import tracer
from lf_perception.simulation.procedural.generator import generate_scenes
from lf_perception.simulation.procedural.records import VIEW
from lf_perception.simulation.procedural.textures import build_atlas
from lf_perception.training.batch_sampler import BatchSampler, Flags, Floats
from lf_perception.training.sensor_faults import apply_sensor_faults
from lf_perception.training.sensor_model import apply_sensor_model, compress_images

MAX_RANGE_PX = 128
_RANGE_STEP_PX = 16
_PLANE_ALIGNMENT_PX = 8
_RANGE_MARGIN_PX = 8
_CLEAN_PROBABILITY = 0.25
_PROBE_STRIDE_PX = 4

_SQUARE = np.array([(1, 0), (0, 1), (1, 1)])
_CROSS = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
_CORNERS = np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)])


class DepthBatch(NamedTuple):
    """B references with P partners in all.

    A reference pixel p at disparity d appears in a partner at ``c + (p - c - d * offset_xy) / (1 - d * offset_z)``,
    where c is the image centre.
    """

    images: Tensor
    """(B + P, 3, H, W) uint8: the references, then every partner in example order."""
    offsets: Tensor
    """(P, 3) float32. The largest component of an example's offsets is 1 in magnitude, and z is 0."""
    first_plane_px: Tensor
    """(B,) the start of the search range, a multiple of 8."""
    range_px: Tensor
    """(B,) the length of the search range, a multiple of 16 from 32 to 128. Its last 8 px are a margin."""
    disparity_px: Tensor
    """(B, 1, H, W), 1e4 where nothing can be measured. Some examples have surfaces outside the search range."""


class _Geometry(NamedTuple):
    """Tensors (B,) on the device. ``disparity_px = disparity_per_inverse_m / depth_m - convergence_px``."""

    disparity_per_inverse_m: Tensor
    convergence_px: Tensor
    first_plane_px: Tensor
    range_px: Tensor


def _sample_offsets(rng: np.random.Generator, partner_count: int) -> Floats:
    """Return the offsets (partner_count, 2) of a row, a column, grid neighbours or a scatter."""
    scatter = rng.uniform(-1, 1, (partner_count, 2))
    if rng.random() < (0.82, 0.45, 0.2, 0.15)[partner_count - 1]:
        offsets = np.copysign(0.2 + abs(scatter), scatter) * (1, 0)
        offsets = abs(offsets) if partner_count == 1 and rng.random() < 0.6 else offsets
        offsets = offsets[:, ::-1] if rng.random() < 0.07 else offsets
    elif rng.random() < 0.7:
        neighbors = np.concatenate([_CROSS, _CORNERS])
        grids = (_CROSS, _CORNERS, neighbors) if partner_count == 4 else (_SQUARE,) * 4 + (neighbors,)
        offsets = rng.permutation(grids[rng.integers(len(grids))])[:partner_count] * rng.choice([-1.0, 1.0], 2)
        offsets *= np.where(rng.random(2) < 0.2, rng.uniform(0.4, 1, 2), 1)
    else:
        offsets = scatter
    return offsets / abs(offsets).max()


def _create_views(scenes: NDArray[np.void], scene_indices: NDArray[np.int64]) -> NDArray[np.void]:
    """Return a ``VIEW`` record of the reference camera for each of ``scene_indices``."""
    views = np.zeros(len(scene_indices), VIEW)
    views["scene_index"], views["sun_gain"], views["lamp_gain"] = scene_indices, 1, 1
    for name in ("focal_px", "principal_point_px"):
        views[name] = scenes[name][scene_indices]
    return views


def _perturb_views(views: NDArray[np.void], offsets: Floats, sampler: BatchSampler, is_clean: Flags) -> None:
    """Give partners rectification errors, and all cameras of some examples different lighting."""
    error_px = 0.5 * sampler.uniform(0, 1) ** 2 * sampler.bernoulli(0.5) * ~is_clean
    # An error along the baseline would only bias the label.
    across = offsets[:, ::-1] * (-1, 1) / np.linalg.norm(offsets, axis=1, keepdims=True).clip(1e-6)
    views["principal_point_px"] += across * sampler.sample_deviations(error_px, 1)
    views["roll_rad"] = sampler.sample_deviations(error_px / 500) * sampler.is_partner
    strength = sampler.uniform(0, 1) ** 2 * sampler.bernoulli(0.14) * ~is_clean
    views["sun_gain"], views["lamp_gain"] = np.exp(sampler.sample_deviations(0.6 * strength, 2)).T
    views["sun_offset"] = sampler.sample_deviations(0.3 * strength, 3)


def _get_field(views: Tensor, name: str) -> Tensor:
    """Return the x and y columns of the field ``name``, as a view of the uploaded ``VIEW`` records."""
    assert VIEW.fields is not None
    start = VIEW.fields[name][1] // views.element_size()
    return views[:, start : start + 2]


class DepthBatchRenderer:
    """Renders batches of procedural scenes. On CUDA it never waits for the device.

    Args:
        layout: (example_count, partner_count) for each group of examples, with 1 to 4 partners.
        size: The images' width and height.
        device: The CPU or a CUDA device, which needs numba-cuda.
        texture_count: The size of the texture atlas, a multiple of 8. A texture takes 1.4 MB.
    """

    def __init__(
        self, layout: tuple[tuple[int, int], ...], size: tuple[int, int], device: torch.device, texture_count: int = 512
    ) -> None:
        if not layout or not all(count >= 1 and 1 <= partner_count <= 4 for count, partner_count in layout):
            raise ValueError(f"Each group of layout needs at least 1 example and 1 to 4 partners, not {layout}")
        self._partner_counts = np.array([partners for count, partners in layout for _ in range(count)])
        self._size = size
        self._atlas = torch.from_numpy(build_atlas(texture_count)).to(device)
        self._device = self._atlas.device

    def render_batch(self, seed: int, *, clean_sensor: bool = False, all_views: bool = False) -> DepthBatch:
        """Render one batch. On the CPU it depends only on the arguments.

        Args:
            seed: A non-negative integer.
            clean_sensor: Give every example identical, sharp, exactly rectified cameras without faults.
            all_views: Return ``disparity_px`` for all B + P views. It is in the reference's units for each.
        """
        with torch.no_grad(), torch.autocast(self._device.type, enabled=False):
            batch = self._render_all_views(BatchSampler(seed, self._partner_counts, self._device), clean_sensor)
        if all_views:
            return batch
        return batch._replace(disparity_px=batch.disparity_px[: len(self._partner_counts)].clone())

    def _render_all_views(self, sampler: BatchSampler, clean_sensor: bool) -> DepthBatch:
        is_light_field = sampler.bernoulli(_CLEAN_PROBABILITY)
        is_clean = is_light_field | clean_sensor
        scenes = generate_scenes(sampler.rng, sampler.example_count, self._size, len(self._atlas))
        scene_bytes = sampler.upload(scenes.view(np.uint8))
        geometry = self._sample_geometry(sampler, scenes, scene_bytes, is_light_field)

        offsets = np.zeros((sampler.view_count, 3))
        offsets[sampler.is_partner, :2] = np.concatenate(
            [_sample_offsets(sampler.rng, n) for n in self._partner_counts]
        )
        host_views = _create_views(scenes, sampler.view_examples)
        _perturb_views(host_views, offsets[:, :2], sampler, is_clean)
        host_views["position_m"] = offsets / host_views["focal_px"][:, None]
        views = sampler.upload(host_views.view(np.float32)).view(sampler.view_count, -1)
        view_offsets = sampler.upload(offsets)
        per_view = torch.stack(geometry, 1)[sampler.upload(sampler.view_examples)]
        disparity_per_inverse_m, convergence_px, first_plane_px, range_px = per_view.split(1, 1)
        _get_field(views, "position_m").mul_(disparity_per_inverse_m)
        _get_field(views, "principal_point_px").add_(view_offsets[:, :2] * convergence_px)

        rendered = self._trace_views(scene_bytes, views, self._size, channel_count=4)
        disparity_px = rendered[:, :1] * disparity_per_inverse_m[..., None, None] - convergence_px[..., None, None]
        images = apply_sensor_model(rendered[:, 1:], sampler, is_clean)
        fraction = sampler.upload(sampler.uniform(0, 1)[sampler.view_examples, None] ** 2)
        false_disparity_px = first_plane_px + fraction * (range_px - _RANGE_MARGIN_PX)
        apply_sensor_faults(images, disparity_px, sampler, is_clean, view_offsets[:, :2] * false_disparity_px)
        compress_images(images, sampler, is_clean)
        images = images.mul_(255).round_().clamp_(0, 255).to(torch.uint8).contiguous()
        partner_offsets = view_offsets[sampler.example_count :]
        return DepthBatch(images, partner_offsets, geometry.first_plane_px, geometry.range_px, disparity_px)

    def _trace_views(self, scene_bytes: Tensor, views: Tensor, size: tuple[int, int], channel_count: int) -> Tensor:
        output = torch.empty(len(views), channel_count, size[1], size[0], device=self._device, dtype=torch.float32)
        if self._device.type == "cuda":
            from lf_perception.simulation.procedural import cuda_tracer

            with torch.cuda.device(self._device):
                stream = torch.cuda.current_stream().cuda_stream
                cuda_tracer.render_views(scene_bytes, views.flatten(), self._atlas, output, stream)
        else:
            tracer.render_views(scene_bytes.numpy(), views.flatten().numpy(), self._atlas.numpy(), output.numpy())
        return output.nan_to_num_(0.0, 0.0, 0.0)

    def _measure_inverse_depths(
        self, sampler: BatchSampler, scenes: NDArray[np.void], scene_bytes: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return each scene's farthest and nearest inverse depth, as quantiles of a subsampled depth map."""
        host_views = _create_views(scenes, np.arange(len(scenes)))
        host_views["focal_px"] /= _PROBE_STRIDE_PX
        host_views["principal_point_px"] = (host_views["principal_point_px"] + 0.5) / _PROBE_STRIDE_PX - 0.5
        views = sampler.upload(host_views.view(np.float32)).view(len(scenes), -1)
        size = -(-self._size[0] // _PROBE_STRIDE_PX), -(-self._size[1] // _PROBE_STRIDE_PX)
        values = self._trace_views(scene_bytes, views, size, channel_count=1).flatten(1).sort(1).values
        far, near = values[:, int(0.002 * values.shape[1])], values[:, int(0.997 * values.shape[1])]
        return far, torch.maximum(near, sampler.upload(scenes["obstacle_inverse_depth"].clip(1e-3)))

    def _sample_geometry(
        self, sampler: BatchSampler, scenes: NDArray[np.void], scene_bytes: Tensor, is_light_field: Flags
    ) -> _Geometry:
        """Choose for each scene a baseline that gives a random disparity span, a convergence and a search range."""
        wide_span_px = np.where(sampler.bernoulli(0.72), sampler.uniform(20, 108), sampler.log_uniform(4, 45))
        parameters = [
            np.where(is_light_field, sampler.log_uniform(3, 25), wide_span_px),
            np.minimum(0.45 * scenes["focal_px"], 260),
            sampler.uniform(0, 1) < np.where(is_light_field, 0.6, 0.3),
            sampler.uniform(-0.2, 0.8),
            (sampler.bernoulli(0.1) & ~is_light_field) * sampler.uniform(0.1, 0.7),
            sampler.bernoulli(0.3),
            sampler.uniform(0, 1) ** np.where(is_light_field, 4, 1.5),
            sampler.uniform(0, 1) ** 2,
        ]
        target_span_px, max_disparity_px, is_converged, focus, excluded, excludes_far, padding, padding_before = (
            sampler.upload(np.stack(parameters))
        )
        far, near = self._measure_inverse_depths(sampler, scenes, scene_bytes)
        gain = torch.minimum(target_span_px / (near - far + 1e-6), max_disparity_px / near)
        span_px = gain * (near - far)
        convergence_px = (gain * far + span_px * focus) * ((is_converged > 0) | (gain * near > 150))
        # Some ranges exclude the nearest or the farthest surfaces, and most are wider than the scene.
        excluded_px = excluded * span_px * (span_px > 20)
        low_px, span_px = gain * far - convergence_px + excluded_px * excludes_far, span_px - excluded_px
        padding_px = (MAX_RANGE_PX - _RANGE_MARGIN_PX - _PLANE_ALIGNMENT_PX - 4 - span_px).clamp(min=0) * padding
        first_plane_px = (
            (low_px - 2 - padding_px * padding_before) / _PLANE_ALIGNMENT_PX
        ).floor() * _PLANE_ALIGNMENT_PX
        required_px = torch.maximum(low_px + span_px + 1 - first_plane_px, span_px + padding_px) + _RANGE_MARGIN_PX
        range_px = ((required_px / _RANGE_STEP_PX).ceil() * _RANGE_STEP_PX).clamp(2 * _RANGE_STEP_PX, MAX_RANGE_PX)
        return _Geometry(gain, convergence_px, first_plane_px, range_px)
