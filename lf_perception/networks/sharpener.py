"""From a stack and its disparity to sharp layers: the surface that is seen, and the one hidden behind its edges.

Disparity and focus are in pixels of blur.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.defocus import RINGS, focus_weights, ring_filters
from lf_perception.networks.layers import (
    Residual,
    compressed,
    conv,
    enlarge,
    local_maximum,
    luma_of,
    packed,
    planar,
    quiet,
)

_HIDDEN_RADIUS = 5
"""How far behind an outline the hidden layer reaches, in pixels at half size."""


def _half(image: Tensor) -> Tensor:
    return functional.avg_pool2d(image, 2)


def _around(image: Tensor, side: int = 3) -> Tensor:
    return functional.avg_pool2d(image, side, 1, side // 2, count_include_pad=False)


def _detail(blocks: Tensor, base: Tensor) -> Tensor:
    return compressed((blocks - base) * 40)


def _focused(blocks: Tensor, disparity: Tensor, focus: Tensor, power: float = 3.0) -> Tensor:
    """The mean of ``blocks`` (N, C, h, w) that is sharpest at ``disparity`` (1, 1, h, w)."""
    return (focus_weights(disparity - focus[:, None, None, None], power) * blocks).sum(0, keepdim=True)


class Sharpener(nn.Module):
    """The all-in-focus image: the sharpest planes blended, then deblurred by a filter chosen for each place.

    With ``fine`` it also looks at the planes focused on the surfaces nearby, and filters at full size.
    """

    def __init__(self, width: int, dilations: tuple[int, ...], fine: bool) -> None:
        super().__init__()
        self.fine = fine
        self.read = conv(26 if fine else 7, width)
        self.think = Residual(width, dilations)
        self.decide = quiet(conv(width, 2 * RINGS + 12 + 4 if fine else RINGS + 4, 1))

    def forward(self, images: Tensor, disparity: Tensor, focus: Tensor) -> Tensor:
        """(1, 3, H, W) from ``images`` (N, 3, H, W), ``disparity`` (1, 1, H, W) and ``focus`` (N,)."""
        coarse = _half(disparity)
        blur = coarse - focus[:, None, None, None]
        weights = focus_weights(blur)
        shares = focus_weights(disparity - focus[:, None, None, None]) if self.fine else enlarge(weights)
        blend = (shares * images).sum(0, keepdim=True)
        luma, small = luma_of(blend), _half(blend)
        blocks, base = functional.pixel_unshuffle(luma, 2), _around(luma_of(small))
        width = (weights * blur.abs()).sum(0, keepdim=True)
        cues = [_detail(blocks, base), (width * 0.3).tanh() * 2 - 1, width * 0.1, compressed(coarse - _around(coarse))]
        if self.fine:
            each = functional.pixel_unshuffle(luma_of(images), 2)
            nearest, farthest = local_maximum(coarse, 4), -local_maximum(-coarse, 4)
            others = [
                _focused(each, coarse, focus, 0.7),
                _focused(each, nearest, focus),
                _focused(each, farthest, focus),
            ]
            cues += [_detail(other, blocks) for other in others]
            cues += [compressed(functional.pixel_unshuffle(disparity, 2) - coarse)]
            cues += [((nearest - coarse) * 0.15).tanh(), ((coarse - farthest) * 0.15).tanh(), weights.amax(0, True)]
        decision = planar(self.decide(self.think(self.read(packed(*cues)).relu())))

        broad = (ring_filters(small.transpose(0, 1)) * decision[:, :RINGS]).sum(1)[None]
        # What is flat stays flat.
        voice = ((blocks - base).abs().sum(1, keepdim=True) * 200).clamp(max=1) * 0.05
        if not self.fine:
            return blend + enlarge(broad, 2, "bilinear") + functional.pixel_shuffle(decision[:, RINGS:] * voice, 2)
        taps, colour, gains = decision[:, RINGS:].split([RINGS, 12, 4], 1)
        fine = (ring_filters(luma) * enlarge(taps * 2)).sum(1, keepdim=True)
        fine = fine + functional.pixel_shuffle((others[0] - blocks) * gains * 2, 2)
        return blend + enlarge(broad, 2, "bilinear") + fine + functional.pixel_shuffle(colour * voice, 2)


class Uncoverer(nn.Module):
    """The background behind each outline, for the views that look round it.

    Its colour is carried over from beside the outline, and its detail shows through the blurred foreground.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read = conv(12, width)
        self.think = Residual(width, (2, 3, 1))
        self.decide = quiet(conv(width, 6, 1))

    def forward(self, images: Tensor, sharp: Tensor, disparity: Tensor, focus: Tensor) -> tuple[Tensor, Tensor]:
        """Colours (2, 3, H, W) and disparities (2, 1, H, W): those given, then the hidden layer's."""
        coarse, small = functional.max_pool2d(disparity, 2), _half(sharp)
        behind = -local_maximum(-coarse, _HIDDEN_RADIUS)
        gap = coarse - behind
        seen = (-local_maximum(gap, 1).clamp(max=12)).exp()
        carried = _around(_around(small * seen, 7), 5) / _around(_around(seen, 7), 5)
        through = _focused(functional.pixel_unshuffle(images, 2), behind, focus)
        through = functional.pixel_shuffle(through, 2)
        veil = _around(_half(through))
        blocks = functional.pixel_unshuffle(luma_of(through), 2)
        cues = (
            _detail(blocks, luma_of(veil)),
            _detail(veil, carried),
            _detail(small, carried),
            (gap * 0.3).tanh(),
            gap * 0.04,
        )
        decision = planar(self.decide(self.think(self.read(packed(*cues)).relu())))
        gain, pull, push, colour = decision.split([1, 1, 1, 3], 1)
        smooth = carried + (veil - carried) * pull * 2 + (small - carried) * (push * 2 + colour)
        hidden = enlarge(smooth, 2, "bilinear") + (through - enlarge(veil, 2, "bilinear")) * enlarge(1 + gain * 3)
        covered = ((disparity - enlarge(behind)) * 0.5 - 0.5).clamp(0, 1)
        return torch.cat([sharp, sharp + (hidden - sharp) * covered]), torch.cat([disparity, enlarge(behind)])
