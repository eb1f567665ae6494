"""Disparity and confidence from a focal stack of any number of planes, in the units of a ``FocusSweep``."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.geometry.cross_blur import LEVELS, TRAITS
from lf_perception.geometry.sweep import PLANE_SPACING_PX
from lf_perception.networks.core import CANDIDATES, Channels, DisparityCore
from lf_perception.networks.defocus import Defocus, focus_weights, measure_defocus, read_nearest
from lf_perception.networks.layers import compressed, conv, enlarge, luma_of
from lf_perception.networks.matching import Encoder
from lf_perception.networks.volume import Estimate

_SCORES = 8


def _sharpness_volume(sharpness: Tensor, planes: Tensor, focus: Tensor, unit_px: Tensor) -> Tensor:
    """(2, D, cells): the detail in the planes at each candidate, over that in the next ones and in the sharpest."""
    cells, blur_px = functional.avg_pool2d(sharpness, 2).flatten(1), (planes - focus[:, None]) * unit_px
    near = focus_weights(blur_px).T
    return torch.stack([(near - focus_weights(blur_px, 0.4).T) * 4 @ cells, near * 2 @ (cells - cells.amax(0))])


class _Blur(NamedTuple):
    """The ``Evidence`` of a focal stack."""

    defocus: Defocus
    colour: Tensor
    luma: Tensor
    """(N, 4, H / 2, W / 2): each block's four pixels."""
    planes: Tensor
    focus: Tensor
    unit_px: Tensor
    stride: int

    def _fit(self, signals: Tensor, candidates: Tensor) -> Tensor:
        """Residual and slope at each of ``candidates``, as (2, M, h, w) logarithms."""
        found, beyond = read_nearest(signals, self.planes, candidates, "nearest")
        return (torch.cat([found[:1] - beyond * found[1:], found[1:] * 4]).abs() + 0.2).log() * 0.6

    def compare(self, candidates: Tensor) -> Tensor:
        finest, second = self.defocus.signals
        if self.stride == 1:
            fits = [
                functional.pixel_unshuffle(self._fit(finest, enlarge(candidates[:, :3])), 2),
                self._fit(second, candidates),
            ]
        else:
            fits = [self._fit(finest, candidates[:, :3])]
        # An outline belongs to the nearer surface, and is sharp in the planes that are focused on it.
        weights = focus_weights((candidates[:, : 5 - self.stride] - self.focus[:, None, None, None]) * self.unit_px)
        seen = (weights[:, 1:, None] * self.luma[:, None]).sum(0)
        best = self.defocus.sharpness.amax(0, keepdim=True)
        sharpness = torch.cat([((weights * self.defocus.sharpness).sum(0, keepdim=True) - best) * 2, best * 0.7], 1)
        level = seen.mean(1, True)
        around = functional.avg_pool2d(level, 3, 1, 1, count_include_pad=False)
        details = compressed((seen - (level + around) / 2) * 150), compressed((level[1:] - level[:1]) * 40)
        parts = *fits, *details, sharpness
        return torch.cat([part.flatten(0, 1) for part in parts])[None]

    def align(self, disparity: Tensor) -> tuple[Tensor, Tensor]:
        found, beyond = read_nearest(self.defocus.volume, self.planes, disparity, "bilinear")
        misfit, precision, step = found.transpose(0, 1).split(LEVELS, 1)
        steps = step * PLANE_SPACING_PX - beyond
        shares = ((precision - misfit) * 3).softmax(1)
        return steps * shares * 0.5, torch.cat([misfit, precision, compressed(steps)], 1)


class FocalDepthNetwork(DisparityCore):
    """The core, on a cross-blur volume. With a ``stride`` of 2, the finest detail is read at every other pixel."""

    def __init__(self, search_radii: tuple[int, ...], width: int, stride: int, borrowing: tuple[int, ...]) -> None:
        comparison = 24 + 2 * CANDIDATES + 14 + 5 if stride == 1 else 6 + 9 + 4
        super().__init__(search_radii, width, Channels(_SCORES, comparison, LEVELS, 3 * LEVELS), borrowing)
        self.stride = stride
        self.encoder = Encoder()
        self.widen = conv(16, width, 1) if width > 16 else nn.Identity()
        hidden = 16 if stride == 1 else _SCORES
        self.measured = nn.Linear(3 * LEVELS + 2, hidden, bias=False)
        self.expected = nn.Linear(TRAITS, hidden)
        self.score = nn.Linear(hidden, _SCORES) if stride == 1 else None
        self.camera = nn.Linear(TRAITS, 32)

    def forward(
        self, images: Tensor, planes: Tensor, focus: Tensor, filters: Tensor, traits: Tensor, unit_px: Tensor
    ) -> tuple[Estimate, Tensor]:
        """The estimate, and the patchwork of sharpest planes that guided it.

        ``images`` is (N, 3, H, W), with H and W multiples of 32. The rest are the fields of a ``FocusSweep``.
        """
        with torch.no_grad(), torch.autocast(images.device.type, enabled=False):
            luma = luma_of(images)
            defocus = measure_defocus(luma, filters, self.stride)
            sharpest = (enlarge((functional.avg_pool2d(defocus.sharpness, 3, 1, 1) * 6).softmax(0)) * images).sum(
                0, keepdim=True
            )
        context_2, context_4 = self.encoder(sharpest)
        _, count, height, width = defocus.volume.shape
        measures = torch.cat([defocus.volume.flatten(2), _sharpness_volume(defocus.sharpness, planes, focus, unit_px)])
        heard = (self.measured.weight @ measures.flatten(1)).reshape(-1, count, height * width)
        scores = (heard + self.expected(traits.T).T[:, :, None]).relu().flatten(1)
        if self.score:
            scores = self.score.weight @ scores + self.score.bias[:, None]
        scores = scores.reshape(_SCORES, count, height, width)
        evidence = _Blur(
            defocus,
            functional.avg_pool2d(sharpest, 2),
            functional.pixel_unshuffle(luma, 2),
            planes,
            focus,
            unit_px,
            self.stride,
        )
        contexts = self.widen(context_2), context_4
        return self.solve(scores.float(), planes, contexts, self.camera(traits.mean(1)), evidence), sharpest
