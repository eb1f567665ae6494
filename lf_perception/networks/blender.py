"""One view from an array's sources."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.layers import (
    LUMA,
    Residual,
    compressed,
    conv,
    halving,
    packed,
    planar,
    quiet,
    shifted,
    total,
)
from lf_perception.networks.packing import digit, unpack
from lf_perception.networks.warping import Sight


def _luma(pixels: Tensor) -> Tensor:
    return total(digit(pixels, colour, 3) * share for colour, share in enumerate(LUMA))


def _blend(layers: list[tuple[Tensor, Tensor]]) -> Tensor:
    """(1, 3, H, W), from packed pixels and their weights, each (S, H, W)."""
    weighed = [[colour * weights for colour in unpack(pixels, 3)] for pixels, weights in layers]
    whole = total(weights for _, weights in layers).sum(0)
    return torch.stack([total(parts).sum(0) for parts in zip(*weighed, strict=True)])[None] / whole


def _agreement(pixels: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The sources' mean brightness, and each one's share of departure from it."""
    luma = _luma(pixels)
    mean = (luma * shares).sum(0)
    return mean, (luma - mean) * shares


@torch.no_grad()
def _cues(layers: list[tuple[Tensor, Tensor]], doubt: Tensor, sides: Tensor, gap_px: Tensor) -> tuple[Tensor, ...]:
    """What the network sees, summed over the sources; the first layer's finest detail; and 0 where all is flat.

    Sums weighed by the ``sides`` (S, 2) on which the sources lie tell it which of them are occluded.
    """
    (plain, *others), surprises = zip(*(_agreement(*layer) for layer in layers), strict=True)
    spreads, size = [surprise.abs().sum(0) for surprise in surprises], plain.shape
    detail = plain - total(side for axis in (-1, -2) for side in shifted(plain, axis, (-1, 1))) / 4
    levels = torch.stack([*spreads, *(other - plain for other in others), detail])
    own, back = ((sides.T @ surprise.flatten(1)).unflatten(1, size) * 0.3 for surprise in surprises[::2])
    doubts = (torch.cat([sides.T, torch.ones_like(sides.T[:1])]) @ doubt.flatten(1)).unflatten(1, size)
    parts = compressed(levels * 0.2), compressed(own), doubts * 3, (gap_px * 0.4).tanh(), compressed(back)
    return torch.cat(parts)[None], detail, ((spreads[0] + detail.abs()) * 2).clamp(max=1.0)


class Blender(nn.Module):
    """Finds the surface that each source shows on the ray, and weighs the sources by how well it lies on it.

    With a ``width``, all sources are also read at the nearest and the farthest of those surfaces, which mends what
    some disparity maps got wrong. A network at half size then chooses among the three, and corrects the result.
    """

    def __init__(self, width: int, dilations: tuple[int, ...], cell_px: int) -> None:
        super().__init__()
        self.cell_px = cell_px
        self.distrust = nn.Parameter(torch.tensor([1.2, 0.3, 2.0, 1.0]))
        """What a wide miss costs, how much of that a pixel of miss is, and what being out of frame or hidden costs."""
        self.mend = (
            nn.Sequential(halving(14, width), nn.ReLU(), Residual(width, dilations), quiet(conv(width, 36, 1)))
            if width
            else None
        )

    def forward(self, table: Tensor, sight: Sight, prior: Tensor, steps: Tensor) -> Tensor:
        """The target (1, 3, H, W) from 0 to 255. ``prior`` (S,) is the sources' ``blend_prior``."""
        guess = sight.first_met(steps, self.cell_px)
        found = sight.disparity_at(guess)
        # The guess is off the ray as far as the point behind it, unless one more read shows otherwise.
        other = sight.disparity_at(found) if self.mend else guess
        doubt = ((other - found).abs() * (sight.distance * self.distrust[1])).clamp(max=1.0)
        logits = prior[:, None, None] - doubt * self.distrust[0] - sight.outside(found) * self.distrust[2]
        pixels = sight.pixels_at(table, found)
        if self.mend is None:
            return _blend([(pixels, logits.exp())])
        return self._mended(table, sight, prior[:, None, None], found, doubt.detach(), (pixels, logits.softmax(0)))

    def _mended(
        self, table: Tensor, sight: Sight, prior: Tensor, found: Tensor, doubt: Tensor, own: tuple[Tensor, Tensor]
    ) -> Tensor:
        assert self.mend is not None
        farthest = found.amin(0, keepdim=True)
        nearest = torch.where(doubt < 0.4, found, farthest).amax(0, keepdim=True)
        hidden = ((found - farthest) * (sight.distance * 0.5)).clamp(max=1.0)
        front = sight.pixels_at(table, nearest), prior.exp()
        behind = prior - hidden * self.distrust[3] - sight.outside(farthest) * self.distrust[2]
        back = sight.pixels_at(table, farthest), behind.softmax(0)
        sides, gap_px = sight.offsets / (sight.distance[:, 0] + 1e-6), (nearest - farthest) * sight.distance.mean()
        cues, detail, busy = _cues([own, front, back], doubt * prior.exp(), sides, gap_px)
        opinions = functional.pixel_shuffle(planar(self.mend(packed(cues))), 2)[0]
        to_front, to_back, right, down, sharpen, brighten, back_right, back_down, level = opinions

        # The network falls silent as the target nears a source, so a camera's own view is exact.
        voice = ((1 - prior.exp().max()) * 20).clamp(0.0, 1.0)
        across, along = (sides[:, axis, None, None] * (3 * voice) for axis in (0, 1))
        evenly = level * ((prior.max() - prior).clamp(max=3.0) * voice)  # Far sources average noise away too.
        favours = (
            right * across + down * along + evenly,
            to_front * 4 - 1 + evenly - sight.outside(nearest) * self.distrust[2],
            to_back * 4 - 1 + back_right * across + back_down * along,
        )
        layers = [
            (pixels, shares * favour.clamp(-12.0, 12.0).exp() * heard)
            for (pixels, shares), favour, heard in zip((own, front, back), favours, (1, voice, voice), strict=True)
        ]
        return _blend(layers) + (sharpen * detail + brighten * 10 * busy) * voice  # What is flat stays flat.
