"""One view from the layers of a focal stack, whose disparity is known."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.layers import (
    Residual,
    box_mean,
    compressed,
    conv,
    halving,
    luma_of,
    outside,
    packed,
    planar,
    quiet,
    sample,
    shifted,
    shifted_grid,
)
from lf_perception.networks.surfaces import MISS_PX, Surfaces, disparity_at

_CUES = 4


def _halfway(images: Tensor, axis: int) -> Tensor:
    """Bicubic, half a pixel further along ``axis``. OpenVINO's own bicubic resize takes ten times as long."""
    before, here, after, beyond = shifted(images, axis, (-1, 0, 1, 2))
    return (here + after) * (19 / 32) - (before + beyond) * (3 / 32)


def source_colours(images: Tensor) -> Tensor:
    """A value at every half pixel from edge to edge, (S, 3, 2H + 1, 2W + 1).

    Bilinear reads of it are about as sharp as bicubic ones at a quarter of the cost, and exact on whole pixels.
    """
    phases = [phase for row in (images, _halfway(images, -2)) for phase in (row, _halfway(row, -1))]
    doubled = functional.pixel_shuffle(torch.stack(phases, 2).flatten(1, 2), 2)
    return functional.pad(doubled[:, :, :-1, :-1], (1, 1, 1, 1), "replicate")


class Renderer(nn.Module):
    """Warps each source, weighs them per pixel and corrects the blend. Convolutions run at half size.

    With ``retest``, each source is also read at the nearest surface that any source met, which
    restores thin objects that only some of the disparity maps caught.
    """

    def __init__(
        self, source_width: int, width: int, weigh: tuple[int, ...], correct: tuple[int, ...], retest: bool
    ) -> None:
        super().__init__()
        self.layers = 1 + retest
        self.read = halving(_CUES * self.layers, source_width)
        self.gather = conv(source_width, width, 1)
        self.think = Residual(width, weigh)
        self.advise = conv(width, source_width, 1)
        self.weigh = quiet(conv(source_width, 4 * self.layers, 3 if retest else 1))
        self.look = halving(3, width)
        self.polish = Residual(width, correct)
        self.correct = quiet(conv(width, 12, 3 if retest else 1))

    def forward(
        self, colours: Tensor, disparity: Tensor, surfaces: Surfaces, offsets: Tensor, prior: Tensor, edge: Tensor
    ) -> Tensor:
        """The target (1, 3, H, W) from ``source_colours`` and ``disparity`` (S, 1, H, W).

        ``offsets`` (S, 2) are the sources from the target, and ``prior`` (S,) their ``blend_prior``.
        ``edge`` (2,) is where the images end and their padding begins, as a grid coordinate.
        """
        depth, miss_px = surfaces
        distance, prior = offsets.norm(dim=1)[:, None, None, None], prior[:, None, None, None]
        if self.layers == 2:
            front = torch.where(miss_px.abs() < MISS_PX, depth, depth.amin(0)).amax(0, keepdim=True).expand_as(depth)
            miss_px = torch.cat([miss_px, (disparity_at(disparity, front, offsets) - front) * distance], 1)
            depth = torch.cat([depth, front], 1)
        grid = shifted_grid(depth, offsets, (depth.shape[2], depth.shape[3]), 1)
        warped = sample(colours, grid, to_edges=True)

        doubt = (miss_px.abs() * 0.5).clamp(max=1) + outside(grid, edge)
        logits = prior - 3 * doubt
        shares = logits.softmax(0)
        luma = luma_of(warped)[:, 0]
        ahead = (depth - (shares * depth)[:, :1].sum(0)) * distance.mean()
        surprise = (luma - (shares * luma)[:, :1].sum(0)) * 24
        sources = self.read(packed(compressed(surprise), (ahead * 0.5).tanh(), doubt, shares * 2)).relu()
        summary = self.think(self.gather((sources * prior.exp().to(sources.dtype)).sum(0, keepdim=True)).relu())
        opinion = functional.pixel_shuffle(planar(self.weigh((sources + self.advise(summary)).relu())), 2)

        # The networks fall silent as the target nears a source, so a camera's own view is exact.
        voice = ((1 - prior.exp().max()) * 20).clamp(0, 1)
        weights = (logits + opinion * (4 * voice)).flatten(0, 1).softmax(0).reshape(logits.shape)
        blend = (warped * weights[:, None]).sum((0, 2))[None]
        detail = blend - box_mean(blend)
        state = self.polish((summary + self.look(packed(detail * 16))).relu())
        voice = voice * (detail.abs().sum(1, keepdim=True) * 400).clamp(max=1)  # What is flat stays flat.
        return blend + functional.pixel_shuffle(planar(self.correct(state)), 2) * (0.05 * voice)
