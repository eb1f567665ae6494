"""The disparity network as the graphs ``encode`` and ``depth``. docs/models.md lists their inputs and outputs."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.array.encoder import CameraFeatures, normalize_images
from lf_perception.networks.array.network import DisparityNetwork
from lf_perception.networks.array.partners import PartnerSet
from lf_perception.networks.array.selection import CONFIDENCE_THRESHOLDS_PX, PixelPrediction

_RELATIVE_TOLERANCE = 0.1
_RANGE_SLACK_PX = 1.0


def compute_tolerance(parallax_px: Tensor) -> Tensor:
    """Return the error in pixels that a valid pixel may have: 1 px or 10% of its distance, but at most 3 px.

    A disparity ``d`` that is off by ``d / 11`` puts the distance at most 10% off. A converged rig's disparity is less
    than its parallax from infinity, so its tolerance is stricter than it need be.
    """
    return (parallax_px * (_RELATIVE_TOLERANCE / (1 + _RELATIVE_TOLERANCE))).clamp(*CONFIDENCE_THRESHOLDS_PX)


def compute_probabilities(prediction: PixelPrediction) -> list[Tensor]:
    """Return the probabilities of an error within the tolerance and within 1 px, each (B, cell², h, w)."""
    (tight_px, loose_px), (tight, loose) = CONFIDENCE_THRESHOLDS_PX, prediction.confidence_logits.unbind(1)
    # The logit is close to linear in the logarithm of the threshold, and the square root approximates that.
    fraction = (compute_tolerance(prediction.disparity).sqrt() - math.sqrt(tight_px)) / (
        math.sqrt(loose_px) - math.sqrt(tight_px)
    )
    return [(tight + (loose - tight).relu() * fraction).sigmoid(), tight.sigmoid()]


class EncodeGraph(nn.Module):
    """One camera's features. Those that only convolutions read have their channels last."""

    outputs = CameraFeatures._fields

    def __init__(self, network: DisparityNetwork) -> None:
        super().__init__()
        self.encoder, self.config = network.encoder, network.config

    def forward(self, view: Tensor) -> tuple[Tensor, ...]:
        """``view`` is (1, H, W, 3) uint8."""
        *matched, fine, coarse = self.encoder(normalize_images(view))
        return *matched, fine.permute(0, 2, 3, 1), coarse.permute(0, 2, 3, 1)


class DepthGraph(nn.Module):
    """Disparity (1, 1, H, W) in pixels per unit of position, and both probabilities (1, 2, H, W), of one camera."""

    outputs = ("disparity", "confidence")

    def __init__(self, network: DisparityNetwork) -> None:
        super().__init__()
        self.network, self.config = network, network.config

    def forward(
        self,
        view: Tensor,
        luma: Tensor,
        fine_descriptors: Tensor,
        descriptors: Tensor,
        fine: Tensor,
        coarse: Tensor,
        cameras: Tensor,
        offsets: Tensor,
        planes: Tensor,
        limits: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """``view``, ``fine`` and ``coarse`` are the reference's, and the other features those of all K cameras.

        ``cameras`` (1 + P,) indexes the reference and its partners. ``limits`` (3,) holds the least and the greatest
        disparity, and the baseline.
        """
        luma, fine_descriptors, descriptors = (
            each.index_select(0, cameras) for each in (luma, fine_descriptors, descriptors)
        )
        features = CameraFeatures(
            luma, fine_descriptors, descriptors, fine.permute(0, 3, 1, 2), coarse.permute(0, 3, 1, 2)
        )
        partners = PartnerSet(((1, offsets.shape[0]),), offsets)
        pixels = self.network(normalize_images(view).permute(0, 3, 1, 2), features, partners, planes[None]).pixels
        clamped = torch.minimum(torch.maximum(pixels.disparity, limits[0] * limits[2]), limits[1] * limits[2])
        in_range = ((clamped - pixels.disparity).abs() < _RANGE_SLACK_PX).float()
        confidence, cell = (
            torch.cat([each * in_range for each in compute_probabilities(pixels)], 1),
            self.config.stride // 2,
        )
        return functional.pixel_shuffle(clamped / limits[2], cell), functional.pixel_shuffle(confidence, cell)
