"""The plane sweep: a correlation volume, its aggregation by a 3-D U-Net, and reads from it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lf_perception.geometry.sweep import RANGE_STEP_PX
from lf_perception.networks.array.blocks import init_conv, make_conv, to_channels_last
from lf_perception.networks.array.config import DisparityConfig
from lf_perception.networks.array.partners import PartnerSet
from lf_perception.networks.layers import total

_GROUP_COUNT = 4
_VOLUME_WIDTH = _GROUP_COUNT + 4


class CostVolume(NamedTuple):
    """Correlations of each reference cell with its partners on D planes."""

    features: Tensor
    """(B, 8, D, h, w): four group correlations, the two maps below, and the mean and maximum visibility less 1."""
    mean: Tensor
    """(B, D, h, w): the mean over the partners. One that does not see the point counts as 0."""
    best: Tensor
    """(B, D, h, w): the maximum over the partners, which an occlusion in one does not affect."""


def _sum_groups(products: Tensor) -> Tensor:
    """Map (P, D, h, w, C) to (4, P, D, h, w). Inference runtimes are slow to reduce a short last axis."""
    if not torch.compiler.is_exporting():
        return products.unflatten(-1, (_GROUP_COUNT, -1)).sum(-1).movedim(-1, 0)
    channels = products.shape[-1]
    membership = torch.eye(_GROUP_COUNT).repeat_interleave(channels // _GROUP_COUNT, 1)
    return (membership @ products.reshape(-1, channels).T).unflatten(1, products.shape[:-1])


def build_cost_volume(descriptors: Tensor, partners: PartnerSet, planes_px: Tensor, stride: int) -> CostVolume:
    """Correlate ``descriptors`` (B + P, h, w, C) at the nearest cell to each of ``planes_px`` (B, D)."""
    count, (height, width, channels) = partners.example_count, descriptors.shape[1:]
    x, y = (axis.round() for axis in partners.project_cells(planes_px[:, :, None, None], (height, width), stride))
    column, row = x.clamp(0, width - 1), y.clamp(0, height - 1)
    visible = (x == column).float() * (y == row).float()
    image_index = torch.arange(count, descriptors.shape[0], device=x.device, dtype=torch.int32)[:, None, None, None]
    index = (image_index * height + row.int()) * width + column.int()
    gathered = descriptors.reshape(-1, channels).index_select(0, index.flatten()).unflatten(0, index.shape)
    products = gathered * partners.repeat_references(descriptors[:count])[:, None]
    groups = [group * visible for group in _sum_groups(products)]
    group_means = [partners.reduce_mean(group) for group in groups]
    mean, best = total(group_means), partners.reduce_max(total(groups))
    visibility = partners.reduce_mean(visible) - 1, partners.reduce_max(visible) - 1
    return CostVolume(
        torch.stack([*(each * _GROUP_COUNT for each in group_means), mean, best, *visibility], 1), mean, best
    )


def _make_conv3d(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv3d:
    return init_conv(nn.Conv3d(inputs, outputs, kernel, padding=kernel // 2), 0.3)


def _shuffle_voxels(features: Tensor, plane_stride: int) -> Tensor:
    """Pixel shuffle in three dimensions: (B, 4 * plane_stride * C, D, h, w) to (B, C, plane_stride * D, 2h, 2w)."""
    batch, _, planes, height, width = features.shape
    rows = features.permute(0, 2, 3, 4, 1).reshape(batch * planes, height, width, plane_stride, 2, -1)
    shuffled = rows.permute(0, 3, 1, 4, 2, 5).reshape(batch, planes * plane_stride, height * 2, width * 2, -1)
    return shuffled.permute(0, 4, 1, 2, 3)


class CostAggregator(nn.Module):
    """A 3-D U-Net, gated by the reference's context, which gives a logit for each plane."""

    def __init__(self, config: DisparityConfig) -> None:
        super().__init__()
        widths = config.volume_widths
        self.plane_strides = [
            2 if config.stride * 2 ** (level + 1) <= RANGE_STEP_PX else 1 for level in range(len(widths))
        ]
        self.down = nn.ModuleList(
            init_conv(nn.Conv3d(inputs, outputs, 3, (stride, 2, 2), 1))
            for inputs, outputs, stride in zip((_VOLUME_WIDTH, *widths), widths, self.plane_strides, strict=False)
        )
        self.encode = nn.ModuleList(_make_conv3d(width, width) for width in widths)
        self.decode = nn.ModuleList(_make_conv3d(width, width) for width in widths)
        self.gates = nn.ModuleList(
            make_conv(context, width, 1, gain=0.1) for context, width in zip(config.context_widths, widths, strict=True)
        )
        self.up = nn.ModuleList(
            _make_conv3d(width, finer * 4 * stride, 1)
            for finer, width, stride in zip((1, *widths), widths, self.plane_strides, strict=False)
        )
        self.score_gate = make_conv(config.state_width, 2, 1, gain=0.05)

    def forward(self, volume: CostVolume, contexts: list[Tensor], plane_mask: Tensor | None) -> Tensor:
        """Return logits (B, D, h, w). ``plane_mask`` (B, D) is 0 past an example's range, if the ranges differ."""

        def apply_mask(features: Tensor) -> Tensor:
            if plane_mask is None:
                return features
            step = plane_mask.shape[1] // features.shape[2]
            return features * plane_mask[:, None, ::step, None, None].to(features.dtype)

        features, levels = apply_mask(to_channels_last(volume.features)), []
        for down, encode, gate, context in zip(self.down, self.encode, self.gates, contexts[1:], strict=True):
            features = apply_mask(down(features).relu() * (2 * gate(context).sigmoid()[:, :, None]))
            features = apply_mask((features + encode(features)).relu())
            levels.append(features)
        for index in reversed(range(len(levels))):
            decoded = (features + self.decode[index](features)).relu()
            features = _shuffle_voxels(self.up[index](decoded), self.plane_strides[index])
            if index:
                features = apply_mask(features + levels[index - 1])
        gains = 1 + self.score_gate(contexts[0]).float()
        logits = 3 * features[:, 0].float() + 4 * (volume.mean * gains[:, :1] + volume.best * gains[:, 1:])
        return logits if plane_mask is None else logits + (plane_mask[:, :, None, None] - 1) * 100


def find_peaks(probability: Tensor) -> tuple[Tensor, Tensor]:
    """Return the plane index and the mass, each (B, 2, h, w), of the two highest modes of ``probability`` (B, D, h, w).

    A mode is the mean over the most probable plane and its two neighbours. The second is found among the other planes.
    """
    planes = torch.arange(probability.shape[1], device=probability.device).float()[:, None, None]
    indices, masses = [], []
    for _ in range(2):
        peak = torch.where(probability >= probability.amax(1, keepdim=True), planes, 0.0).amax(1, keepdim=True)
        window = probability * ((planes - peak).abs() < 1.5).float()
        masses.append(window.sum(1, keepdim=True))
        indices.append(peak + (window * (planes - peak)).sum(1, keepdim=True) / (masses[-1] + 1e-6))
        probability = (probability - window).detach()
    return torch.cat(indices, 1), torch.cat(masses, 1)


def interpolate_planes(volume: Tensor, position: Tensor) -> Tensor:
    """Read ``volume`` (B, D, h, w) at the fractional plane indices ``position`` (B, N, h, w)."""
    position = position.clamp(min=0.0).clamp(max=volume.shape[1] - 1)
    index = position.floor().clamp(max=volume.shape[1] - 2)
    below, above = volume.gather(1, index.long()), volume.gather(1, index.long() + 1)
    return below + (above - below) * (position - index)
