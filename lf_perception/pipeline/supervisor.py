"""Which images of a set are used, and whether their depth can be trusted. Nodes and bag evaluation share it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lf_perception.pipeline.frame_checker import CheckedSet, FrameChecker
from lf_perception.pipeline.intake import FrameSet, Intake
from lf_perception.pipeline.rig_pipeline import Depth, RigPipeline

_COVERAGE_DROP = 0.8
"""The monitor runs early if the valid fraction of depth falls below this factor of its peak since the last check."""
_SKEW_WARNING_FRACTION = 0.25


@dataclass(frozen=True)
class CheckedDepth:
    """A set's depth after all checks."""

    depth: Depth
    checked: CheckedSet
    skew_invalid_fraction: float = 0.0
    """The fraction of the image that is withheld for uncompensated stamp skew."""

    @property
    def skew_warning(self) -> str:
        """The diagnostic message if skew withholds much of the image; otherwise empty."""
        is_first_set = self.checked.images.previous.keys() != self.checked.images.keys()
        if is_first_set or self.skew_invalid_fraction < _SKEW_WARNING_FRACTION:
            return ""
        return (
            "Depth is withheld where stamp skew between the cameras cannot be compensated for the image motion. "
            "Trigger the cameras together, raise their frame rate, or move more slowly."
        )


class Supervisor:
    """Feeds checked sets to a pipeline, and withholds the depth that the checks cannot confirm."""

    def __init__(self, intake: Intake, pipeline: RigPipeline, clock: Callable[[], float]) -> None:
        self._intake, self.pipeline = intake, pipeline
        self.checker = FrameChecker(intake, pipeline.rectifier, clock)
        self.in_use = len(pipeline.rig.cameras)
        self._peak_coverage, self._monitor_run_count = 0.0, 0

    def prepare(self, camera: int, image: Any) -> None:
        """Do the host's work on an image whose set is not yet whole."""
        view = self._intake.prepare(camera, image, self.pipeline.rectifier).view
        if view and not self.pipeline.rectifies_on_device:
            _ = view.rectified

    def check_set(self, images: FrameSet) -> CheckedSet | None:
        """Check a set without loading it. Returns None if none of its images is usable."""
        if checked := self.checker.check_set(images):
            self.in_use = len(checked.views)
        return checked

    def load_set(self, images: FrameSet) -> CheckedSet | None:
        """Check a set and load it into the pipeline. Returns None if none of its images is usable."""
        if not (checked := self.check_set(images)):
            return None
        self.pipeline.load(checked.views)
        return replace(checked, problem=checked.problem or self.pipeline.problem)

    def compute_depth(self, checked: CheckedSet, min_confidence: float) -> CheckedDepth:
        """Return the depth of the set that ``load_set`` has just returned as ``checked``."""
        if checked.problem:
            return CheckedDepth(self.pipeline.unknown_depth(), checked)
        depth = self.pipeline.depth(min_confidence)
        coverage = float(depth.confidence[::8, ::8].mean())
        if self._monitor_run_count != self.checker.monitor_run_count:
            self._monitor_run_count, self._peak_coverage = self.checker.monitor_run_count, coverage
        if coverage < _COVERAGE_DROP * self._peak_coverage:
            # A camera that has just been displaced lowers the confidence. Find out before this depth is published.
            self._peak_coverage, verdict = coverage, self.checker.verdict
            self.checker.check_set(checked.images, force_monitor=True)
            changed = (verdict.blind, verdict.excluded) != (self.checker.verdict.blind, self.checker.verdict.excluded)
            if changed and (reloaded := self.load_set(checked.images)):
                return self.compute_depth(reloaded, min_confidence)
        self._peak_coverage = max(self._peak_coverage, coverage)
        invalid = self.checker.compensator.find_invalid_pixels(checked.skew, depth.depth_m) if checked.skew else None
        if invalid is None:
            return CheckedDepth(depth, checked)
        indices = np.flatnonzero(invalid)
        depth.depth_m.put(indices, np.nan)
        depth.confidence.put(indices, 0)
        return CheckedDepth(depth, checked, len(indices) / invalid.size)
