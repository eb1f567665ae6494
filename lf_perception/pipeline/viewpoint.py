"""Disparity and confidence from any reference position."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.clouds import MIN_CONFIDENCE
from lf_perception.inference.contract import Call, Plan
from lf_perception.pipeline.matcher import Matcher
from lf_perception.pipeline.region_check import find_ambiguous_regions
from lf_perception.pipeline.stripes import find_unmeasured_stripes
from lf_perception.pipeline.validity import DisparityMaps

_AROUND_PX, _WARINESS = 33, 10.0


def _tempered(confidence: NDArray[np.float32]) -> NDArray[np.float32]:
    """Doubt counts more beside what is unknown, where an object's depth may have spilled onto a blank background."""
    above = np.maximum(confidence - cv2.blur(confidence, (_AROUND_PX, _AROUND_PX)), 0)
    return np.asarray(np.maximum(confidence - (1 - confidence) * above * _WARINESS, 0), np.float32)


class Viewpoint:
    """Disparity and confidence as seen from one place: a camera's own, or else projected from those near it."""

    def __init__(self, matcher: Matcher, position: NDArray[np.float64], reach: float = 0.0) -> None:
        self._matcher = matcher
        self._project: Plan | None = None
        if (camera := matcher.camera_at(position)) is not None:
            self._sources: tuple[int, ...] = (camera,)
            self._maps = matcher.disparities.part(camera), matcher.confidences.part(camera)
            matcher.solve(self._sources)
            return
        backend, self._sources = matcher.backend, matcher.sources(position)
        self._maps = (
            backend.allocate((1, 1, *matcher.shape), np.float32),
            backend.allocate((1, *matcher.confidences.host.shape[1:]), np.float32),
        )
        arms = matcher.positions[list(self._sources)] - position
        inputs = {
            "disparities": matcher.disparities,
            "confidences": matcher.confidences,
            "cameras": backend.constant(np.array(self._sources, np.int32)),
            "offsets": backend.constant(arms.astype(np.float32)),
            "steps": matcher.march(max(reach, np.abs(arms).max())),
            "edge": matcher.edge,
        }
        matcher.solve(self._sources)
        self._checked_sources = matcher.active if len(matcher.active) == 2 else ()
        uploads = [matcher.confidences.part(camera) for camera in self._checked_sources]
        outputs = dict(zip(("disparity", "confidence"), self._maps, strict=True))
        self._project = backend.plan([Call(matcher.model.graphs["project"], inputs, outputs)], uploads, self._maps)

    def _find_unreliable_pixels(self, camera: int) -> NDArray[np.bool_]:
        """Return (H, W): where the images do not support the confidence of ``camera``."""
        matcher, (width, height) = self._matcher, self._matcher.size
        disparity, probability = (
            maps.host[camera, 0, :height, :width] for maps in (matcher.disparities, matcher.confidences)
        )
        partners = [each for each in matcher.active if each != camera]
        if not partners or not np.isfinite(disparity.sum()):
            return np.zeros(disparity.shape, bool)
        image, offsets = matcher.get_host_image(camera), matcher.positions[partners] - matcher.positions[camera]
        stripes = find_unmeasured_stripes(image, disparity, offsets)
        if len(partners) > 1:
            return stripes
        images, valid = (image, matcher.get_host_image(partners[0])), probability >= MIN_CONFIDENCE
        ambiguous = find_ambiguous_regions(images, disparity, valid, offsets[0], matcher.disparity_range)
        return stripes if ambiguous is None else stripes | ambiguous

    def maps(self) -> DisparityMaps:
        """Disparity and confidence (H, W) of the matcher's current frame."""
        matcher, (width, height) = self._matcher, self._matcher.size
        matcher.solve(self._sources)
        if self._project:
            for camera in self._checked_sources:
                matcher.confidences.host[camera, :, :height, :width] *= ~self._find_unreliable_pixels(camera)
            self._project()
        disparity, *confidences = matcher.cropped(*self._maps)
        if matcher.graphs.spills_onto_blank:
            confidences = [_tempered(confidence) for confidence in confidences]
        if not self._project:
            unreliable = self._find_unreliable_pixels(self._sources[0])
            for confidence in confidences:
                confidence[unreliable] = 0
        return DisparityMaps(disparity, confidence=confidences[-1], valid_probability=confidences[0])
