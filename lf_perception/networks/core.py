"""The disparity core of a focal camera.

From a quarter-size volume of scores it finds each surface. Passes at half size then choose among nearby
surfaces and correct to a fraction of a unit. What a camera knows reaches them as ``Evidence``.
"""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.borrowing import Borrowing
from lf_perception.networks.layers import (
    Residual,
    conv,
    convex_enlarge,
    enlarge,
    local_maximum,
    packed,
    per_pixel,
    planar,
    quiet,
    read_together,
)
from lf_perception.networks.volume import Estimate, Hourglass, two_peaks

CANDIDATES = 4
"""The present disparity, the nearest and the farthest one around, and the volume's runner-up."""


class Evidence(Protocol):
    """What a camera's images say of disparities at half size."""

    @property
    def colour(self) -> Tensor:
        """The reference image (1, 3, H / 2, W / 2)."""

    def compare(self, candidates: Tensor) -> Tensor:
        """Channels that tell ``CANDIDATES`` maps apart."""

    def align(self, disparity: Tensor) -> tuple[Tensor, Tensor]:
        """Steps whose sum would correct ``disparity``, and channels that say how far to trust each."""


class Channels(NamedTuple):
    """How many a camera gives: in its volume, from ``compare``, and as the steps and cues of ``align``."""

    scores: int
    comparison: int
    steps: int
    alignment: int


def _relief(disparity: Tensor) -> Tensor:
    """Height above the surroundings, at two sensitivities. No network sees disparity itself."""
    height = disparity - functional.avg_pool2d(functional.pad(disparity, (1, 1, 1, 1), mode="replicate"), 3, 1)
    return torch.cat([(height * 2).tanh(), (height * 0.25).tanh()], 1)


class _Pass(nn.Module):
    """With a ``radius`` it chooses among the surfaces nearby. Without, it corrects by a fraction of a pixel."""

    def __init__(self, radius: int, width: int, channels: Channels) -> None:
        super().__init__()
        self.radius = radius
        self.read = conv(width + 2 + (channels.comparison + CANDIDATES - 1 if radius else channels.alignment), width)
        self.think = Residual(width, (2, 1) if radius else (2,))
        self.decide = quiet(conv(width, 1 + (CANDIDATES if radius else channels.steps), 1))

    def forward(
        self, state: Tensor, disparity: Tensor, runner_up: Tensor, evidence: Evidence
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The new state, the candidates and their weights."""
        if self.radius:
            nearest, farthest = local_maximum(disparity, self.radius), -local_maximum(-disparity, self.radius)
            candidates = torch.cat([disparity, nearest, farthest, runner_up], 1)
            cues = torch.cat([evidence.compare(candidates), ((candidates[:, 1:] - disparity) * 0.2).tanh()], 1)
        else:
            steps, cues = evidence.align(disparity)
        heard = read_together(self.read, state, packed(cues, _relief(disparity)))
        state = self.think((state + heard).relu())
        decision = planar(self.decide(state))
        if not self.radius:
            step = (steps * 2 * decision[:, 1:].sigmoid()).sum(1, keepdim=True)
            return state, disparity + decision[:, :1] + step, torch.ones_like(disparity)
        stay = torch.tensor([3.0, 0, 0, 0], device=state.device)[:, None, None]
        return state, candidates + decision[:, CANDIDATES:], (decision[:, :CANDIDATES] * 3 + stay).softmax(1)


class DisparityCore(nn.Module):
    """``search_radii`` has one entry per pass: how far it looks for other surfaces, or 0.

    Before each pass whose number is in ``borrowing``, pixels may take the disparity of others that look like them.
    """

    def __init__(
        self, search_radii: tuple[int, ...], width: int, channels: Channels, borrowing: tuple[int, ...] = ()
    ) -> None:
        super().__init__()
        self.hourglass = Hourglass(channels.scores, context=32)
        self.read_4 = conv(32 + 7, 32)
        self.think_4 = Residual(32, (2, 1))
        self.enlarge_4 = conv(32, 36, 1)
        self.hand_down = conv(32, 4 * width, 1)
        self.passes = nn.ModuleList(_Pass(radius, width, channels) for radius in search_radii)
        self.borrow = nn.ModuleDict({str(number): Borrowing(width) for number in borrowing})
        self.read_2 = conv(width + 2, width)
        self.enlarge_2 = conv(width, 36, 1)
        self.judge = conv(width, 4, 1)

    def solve(
        self, scores: Tensor, planes: Tensor, contexts: tuple[Tensor, Tensor], layout: Tensor, evidence: Evidence
    ) -> Estimate:
        """``scores`` (C, D, H / 4, W / 4) is as ``Hourglass`` takes it.

        ``contexts`` are the image's features at half and quarter size, and ``layout`` (32,) describes the camera.
        """
        context_2, context_4 = contexts
        plane_logits = self.hourglass(scores.unbind(), context_4)
        probability = plane_logits.softmax(1)
        best, second = two_peaks(probability, planes)

        matched = (probability * scores[:2]).sum(1)[None]
        gap = ((second.disparity - best.disparity) * 0.1).tanh()
        cues = torch.cat([_relief(best.disparity), best.mass * 4 - 3, second.mass * 4, gap, matched * 2 - 1], 1)
        state = read_together(self.read_4, context_4, packed(cues.detach())) + layout[:, None, None]
        state = self.think_4(state.relu())
        disparity = convex_enlarge(best.disparity, per_pixel(self.enlarge_4, state))
        state = (context_2 + functional.pixel_shuffle(self.hand_down(state), 2)).relu()

        steps, runner_up = [(disparity, torch.ones_like(disparity))], enlarge(second.disparity.detach())
        for number, refine in enumerate(self.passes):
            if str(number) in self.borrow:
                state, candidates, weights = self.borrow[str(number)](state, evidence.colour, disparity.detach())
                steps.append((candidates, weights))
                disparity = (candidates * weights).sum(1, keepdim=True)
            state, candidates, weights = refine(state, disparity.detach(), runner_up, evidence)
            steps.append((candidates, weights))
            disparity = (candidates * weights).sum(1, keepdim=True)

        state = read_together(self.read_2, state + context_2, packed(_relief(disparity.detach()))).relu()
        confidence_logit = functional.pixel_shuffle(planar(self.judge(state)), 2)
        return Estimate(
            convex_enlarge(disparity, per_pixel(self.enlarge_2, state)), confidence_logit, plane_logits, steps
        )
