"""The integrity checks on one frame set: stale images, stamp skew and the calibration monitor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lf_perception.diagnostics.image_motion import Thumbnail
from lf_perception.diagnostics.skew import SkewCompensator, SkewEstimate, ThumbnailPair
from lf_perception.errors import InputError
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rectification import Rectifier
from lf_perception.imaging.encodings import stamp_ns
from lf_perception.pipeline.frame import Views
from lf_perception.pipeline.intake import FrameSet, Intake
from lf_perception.pipeline.monitor import Monitor, Verdict
from lf_perception.pipeline.raw_views import RawViews

_MONITOR_PERIOD_S, _SUSPICIOUS_PERIOD_S = 2.0, 0.5
_MAX_SKEW_ERROR_PX = 0.4
"""With more uncompensated motion than this, the monitor would report the skew as calibration drift."""


@dataclass(frozen=True)
class CheckedSet:
    """The usable views of a frame set, at the instant of ``image``."""

    images: FrameSet
    views: Views
    image: Any
    """The message whose stamp the outputs carry."""
    skew: SkewEstimate | None
    problem: str
    """Why the set can have no depth; empty if it can."""


class FrameChecker:
    """Runs the integrity checks on each frame set. It needs no network.

    ``clock`` gives the seconds by which the monitor falls due: the time of day when live, and the stamps in a bag.
    """

    def __init__(self, intake: Intake, rectifier: Rectifier, clock: Callable[[], float]) -> None:
        self._intake, self._rectifier, self._clock = intake, rectifier, clock
        self._is_array = not isinstance(rectifier.rig, FocalRig) and len(rectifier.rig.cameras) > 1
        self._monitor, self.compensator = Monitor(rectifier), SkewCompensator(rectifier)
        self._thumbnails: dict[int, tuple[Any, Thumbnail]] = {}
        self._last_input: tuple[FrameSet, RawViews] | None = None
        self._checked_s = -np.inf
        self.monitor_run_count = 0
        self.monitoring = True

    @property
    def verdict(self) -> Verdict:
        """The monitor's, while it is switched on."""
        return self._monitor.verdict if self.monitoring else Verdict()

    @property
    def is_monitor_due(self) -> bool:
        """Whether the monitor runs on the next set. Until it has a result, it runs on every set."""
        period_s = _SUSPICIOUS_PERIOD_S if self.verdict.findings else _MONITOR_PERIOD_S
        if self.verdict.misalignment_px is None:
            period_s = 0
        return self._is_array and self.monitoring and not 0 <= self._clock() - self._checked_s < period_s

    def _get_thumbnail_pair(self, images: FrameSet, views: RawViews, camera: int) -> ThumbnailPair | None:
        image, previous = images[camera], images.previous.get(camera)
        cached_image, thumbnail = self._thumbnails.get(camera, (None, None))
        current = self.compensator.make_thumbnail(camera, views.parts[camera].raw)
        self._thumbnails[camera] = image, current
        if previous is None:
            return None
        if thumbnail is None or cached_image is not previous:
            try:
                raw = self._intake.decode_view(camera, previous, self._rectifier).raw
            except InputError:
                return None
            thumbnail = self.compensator.make_thumbnail(camera, raw)
        return ThumbnailPair(current, thumbnail, (stamp_ns(image) - stamp_ns(previous)) / 1e9)

    def _align_views(self, images: FrameSet, views: RawViews) -> CheckedSet:
        reference = self._rectifier.camera
        reference = reference if reference is not None and reference in views else min(views)
        if any(self._intake.accounts[camera].stale for camera in views):
            return CheckedSet(images, views, images[reference], None, "the images are frozen")
        if not self._is_array or self._rectifier.rig.triggered:
            return CheckedSet(images, views, images[reference], None, "")
        stamps_ns = {camera: stamp_ns(images[camera]) for camera in views}
        skew = self.compensator.estimate_skew(stamps_ns, reference, partial(self._get_thumbnail_pair, images, views))
        aligned: Views = views
        if skew and skew.homographies:
            aligned = {c: view.rectify_through(skew.homographies.get(c)) for c, view in views.parts.items()}
        return CheckedSet(images, aligned, images[reference], skew, "")

    def check_set(self, images: FrameSet, force_monitor: bool = False) -> CheckedSet | None:
        """Decode and check a set. Returns None if none of its images is usable."""
        if self._last_input is None or self._last_input[0] is not images:
            self._last_input = images, self._intake.views(images, self._rectifier)
        if not (views := self._last_input[1]):
            return None
        checked = None
        if self.is_monitor_due or (force_monitor and self._is_array and self.monitoring):
            checked = self._align_views(images, views)
            is_aligned = checked.skew is None or checked.skew.median_error_px < _MAX_SKEW_ERROR_PX
            if not checked.problem and (is_aligned or self.verdict.misalignment_px is None):
                self._monitor.check_views(checked.views, can_alarm=is_aligned)
                self._checked_s, self.monitor_run_count = self._clock(), self.monitor_run_count + 1
        if checked is None or self.verdict.excluded:
            checked = self._align_views(images, views.without(self.verdict.excluded) or views)
        return replace(checked, problem=checked.problem or self._find_problem(checked))

    def _find_problem(self, checked: CheckedSet) -> str:
        if not self._is_array:
            return ""
        if len(checked.views) < 2:
            return "fewer than two cameras are usable"
        if self.verdict.blind or self.verdict.excluded.intersection(checked.views):
            return "the images contradict the calibration"
        if self.monitoring and self.verdict.misalignment_px is None:
            if checked.skew and checked.skew.median_error_px >= _MAX_SKEW_ERROR_PX:
                skew_ms = 1000 * checked.skew.skew_s
                return f"the calibration is not checked yet, as {skew_ms:.1f} ms of stamp skew is not compensated"
            return (
                "the calibration could not be checked yet, as too few features match between the cameras. "
                "Point the rig at a scene with texture, or switch the monitor off"
            )
        return ""
