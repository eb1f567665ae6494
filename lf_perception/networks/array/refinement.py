"""Refinement of each cell's two disparity hypotheses.

The *primary* hypothesis is the surface that covers most of a cell. The *secondary* one is the surface of its other
pixels, such as the far side of a depth discontinuity or a thin obstacle. Both are (B, 2, h, w), in pixels. No layer
sees a disparity itself, only differences, so converged rigs and any range work.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.array.blocks import CueProjection, PlanarHead
from lf_perception.networks.array.cost_volume import interpolate_planes
from lf_perception.networks.array.ops import box_filter, compress_range, get_extremes, get_neighbors, get_sample_centers
from lf_perception.networks.array.partners import PartnerSet

LOOKUP_CUE_COUNT, FEATURE_CUE_COUNT = 53, 18
EXTREMES_RADIUS = 2


class Evidence(NamedTuple):
    """What a refiner is told about its hypotheses."""

    cues: Tensor
    """(B, C, h, w), of about unit scale."""
    steps: Tensor
    """(B, 2, S, h, w): corrections to each hypothesis in pixels, for which the refiner predicts gains."""


class CellPrediction(NamedTuple):
    """One refiner's output."""

    hypotheses: Tensor
    """(B, 2, h, w)."""
    candidates: Tensor
    """(B, N, h, w)."""
    weights: Tensor
    """(B, 2, N, h, w): each hypothesis as a convex combination of the candidates."""


class CellRefiner(nn.Module):
    """Corrects both hypotheses, then selects each anew from them and from the cell's neighbours."""

    def __init__(
        self, width: int, cue_count: int, step_count: int, neighbor_count: int, cell: int, body: nn.Module
    ) -> None:
        """The state has one value for ``cell`` x ``cell`` cells of the hypotheses."""
        super().__init__()
        self.cell, self.sizes = cell, [2 + neighbor_count, step_count, 1]
        self.project = CueProjection(cue_count * cell**2, width)
        self.body = body
        self.head = PlanarHead(width, 2 * sum(self.sizes) * cell**2)

    def forward(
        self, state: Tensor, hypotheses: Tensor, evidence: Evidence, get_candidates: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, CellPrediction]:
        """Return the new state and the prediction. ``get_candidates`` maps the primary hypothesis to its neighbours."""
        cues = functional.pixel_unshuffle(evidence.cues, self.cell) if self.cell > 1 else evidence.cues
        state = self.body((state + self.project(cues)).relu())
        outputs = functional.pixel_shuffle(self.head(state), self.cell) if self.cell > 1 else self.head(state)
        logits, gains, bias = outputs.unflatten(1, (2, -1)).split(self.sizes, 2)
        corrected = hypotheses + bias[:, :, 0] + (gains * evidence.steps).sum(2)
        candidates = torch.cat([corrected, get_candidates(corrected[:, :1])], 1)
        is_current = torch.eye(2, self.sizes[0], device=state.device)[:, :, None, None]
        weights = (3 * logits + 3 * is_current).softmax(2)
        return state, CellPrediction((candidates[:, None] * weights).sum(2), candidates, weights)


class ConvexUpsampler(nn.Module):
    """Doubles the resolution: each new primary hypothesis is a convex combination of 3x3 coarse ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = PlanarHead(width, 36)

    def forward(self, state: Tensor, hypotheses: Tensor) -> Tensor:
        """Map (B, 2, h, w) to (B, 2, 2h, 2w)."""
        primary, secondary = hypotheses.split(1, 1)
        is_center = torch.eye(9, 1, device=state.device)[:, :, None, None]
        weights = (3 * self.head(state).unflatten(1, (9, 4)) + 2 * is_center).softmax(1)
        mixed = (weights * torch.cat([primary, get_neighbors(primary, 1)], 1)[:, :, None]).sum(1)
        return functional.pixel_shuffle(torch.cat([mixed, secondary.expand(-1, 4, -1, -1)], 1), 2)


def compute_smoothing_steps(hypotheses: Tensor) -> Tensor:
    """Return (B, 2, 1, h, w): the step from each hypothesis to its local mean."""
    return (box_filter(hypotheses, 3) - hypotheses)[:, :, None]


def look_up_volume(tables: list[Tensor], hypotheses: Tensor, masses: Tensor, dilation: int, stride: int) -> Evidence:
    """Read three ``tables`` (B, D, h, w) at and around the hypotheses, which count from the first plane."""
    primary, secondary = hypotheses.split(1, 1)
    others = torch.cat([get_neighbors(primary, dilation), secondary], 1)
    tested = torch.cat([primary, others, *(primary + stride * step for step in (-1, -0.5, 0.5, 1))], 1)
    reads = [interpolate_planes(table, tested / stride) for table in tables]
    cues = torch.cat([*reads, compress_range(others - primary), masses * 4 - 2], 1)
    return Evidence(cues, compute_smoothing_steps(hypotheses))


def match_descriptors(descriptors: Tensor, hypotheses: Tensor, partners: PartnerSet, stride: int) -> Evidence:
    """Correlate ``descriptors`` (B + P, C, h, w) half a cell either side of each hypothesis, and at the extremes."""
    count, primary = partners.example_count, hypotheses[:, :1]
    extremes = get_extremes(primary, EXTREMES_RADIUS)
    tested = torch.cat([hypotheses - stride / 2, hypotheses + stride / 2, extremes], 1)
    centers = get_sample_centers(primary.shape[2], primary.shape[3], 1, primary.device)
    warped = partners.warp(descriptors[count:], centers, tested, stride)
    similarity = (warped * partners.repeat_references(descriptors[:count])[:, :, None]).sum(1)
    similarity = similarity * partners.compute_visibility(tested, stride)
    mean, best = partners.reduce_mean(similarity), partners.reduce_max(similarity)
    slope, smoothing = 4 * (mean[:, 2:4] - mean[:, :2]), compute_smoothing_steps(hypotheses)
    gaps = torch.cat([torch.cat([hypotheses[:, 1:], extremes], 1) - primary, smoothing[:, 0] * 3], 1)
    cues = torch.cat([mean * 2 - 1, best * 2 - 1, slope, compress_range(gaps)], 1)
    slope = slope.detach()
    return Evidence(cues, torch.cat([smoothing, slope[:, :, None], box_filter(slope, 3)[:, :, None]], 2))
