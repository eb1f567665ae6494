"""Cameras that could meet a demand, sized from the optics alone.

An error of ``e`` pixels in disparity is one of ``e * z / B`` of the depth ``z``, where ``B`` is the focal length in
pixels times the baseline or the aperture. ``e`` is measured in simulation; docs/design.md says how.
"""

from dataclasses import dataclass, replace

import numpy as np

from lf_perception.design.demand import Demand
from lf_perception.geometry.camera import Pinhole
from lf_perception.geometry.focal_rig import FocalRig, Plane
from lf_perception.geometry.optics import Lens
from lf_perception.geometry.rig import Camera, Rig

_LAYOUTS: dict[str, tuple[list[tuple[float, float]], float]] = {
    "2 cameras in a row": ([(0, 0), (1, 0)], 0.13),
    "3 cameras in a row": ([(0.5, 0), (0, 0), (1, 0)], 0.17),
    "3 cameras in an L": ([(0, 0), (1, 0), (0, 1)], 0.12),
    "4 cameras in a square": ([(0, 0), (1, 0), (0, 1), (1, 1)], 0.11),
    "9 cameras in a square": ([(x, y) for y in (0.5, 0, 1) for x in (0.5, 0, 1)], 0.17),
}
"""Places in baselines, the reference first, and the error in pixels across one baseline."""
_STACKS = {f"{count} focal planes": count for count in (2, 3, 5)}
_F_NUMBERS = (16, 11, 8, 5.6, 4, 2.8, 2, 1.4, 1)
_LEAST_BASELINE_M = 0.02
_MOST_PARALLAX = 0.25
"""Of the image's width, at the nearest distance. Beyond it, too much of the view is seen by one camera only."""
_MOST_BLUR_PX, _LEAST_SPREAD_PX = 80.0, 2.0
_SHARP_ERROR_PX, _ERROR_PER_BLUR = 0.12, 0.042
_FIRST, _LASTS = 0.05, (0.35, 0.55, 0.8)
"""Where the farthest and the nearest focus may lie, as shares of the range in inverse depth."""
_TRANSMISSION = 0.92
_MARGIN = 1.15


@dataclass(frozen=True)
class Candidate:
    """A camera, and what the optics say of it."""

    family: str
    rig: Rig
    width_m: float
    """The baseline or the aperture."""
    details: str
    limit: str
    """Why it is no wider, if it would need to be."""
    errors_px: tuple[float, ...]
    """At the farthest distance, and then evenly in inverse depth to the nearest."""

    @property
    def name(self) -> str:
        """For people."""
        return f"{self.family}, {self.details}"

    def error_percent(self, distance_m: float) -> float:
        """Of the depth."""
        pinhole, (near_m, far_m) = self.rig.cameras[self.rig.lead].pinhole, self.rig.depth_range_m
        assert pinhole is not None
        error_px = np.interp(1 / distance_m, np.linspace(1 / far_m, 1 / near_m, len(self.errors_px)), self.errors_px)
        return float(100 * error_px * distance_m / (self.width_m * pinhole.fx))


def _array(demand: Demand, family: str, caution: float) -> Candidate | None:
    """The narrowest of a layout that meets the demand."""
    (places, error_px), (near_m, far_m), focal_px = _LAYOUTS[family], demand.range_m, demand.focal_px
    needed_m = _MARGIN * caution * error_px * far_m / (demand.error_percent / 100 * focal_px)
    most_m, cause = min(
        (demand.max_baseline_m, "--max-baseline allows"),
        (
            min(_MOST_PARALLAX * min(demand.size[0], 1920) / focal_px, 1.4) * near_m,
            f"the views overlap enough at {near_m:g} m only up to",
        ),
    )
    if most_m < _LEAST_BASELINE_M / 10:
        return None
    baseline_m = float(f"{min(max(needed_m, _LEAST_BASELINE_M), most_m):.3g}")
    limit = f"it needs a baseline of {needed_m:.3g} m, and {cause} {most_m:.3g} m" * (needed_m > most_m)
    pinhole = Pinhole(demand.size, *(round(focal_px, 1),) * 2, (demand.size[0] - 1) / 2, (demand.size[1] - 1) / 2)
    cameras = (
        Camera(f"cam{index}", f"/cam{index}/image_raw", (x * baseline_m, y * baseline_m, 0.0), pinhole=pinhole)
        for index, (x, y) in enumerate(places)
    )
    rig = Rig("designed", demand.range_m, tuple(cameras))
    return Candidate(family, rig, baseline_m, f"{baseline_m * 1000:g} mm across", limit, (error_px,) * 2)


def _focal(demand: Demand, family: str, f_number: float, last: float) -> Candidate:
    """Planes lie evenly in inverse depth, up to the share ``last`` of the range."""
    count = _STACKS[family]
    inverses = 1 / demand.range_m[1] + demand.span_per_m * np.linspace(_FIRST, last, count)
    focus_m, pitch_m = [float(f"{1 / each:.4g}") for each in inverses], demand.sensor_width_m / demand.size[0]
    focal_length_m = 1 / (1 / (demand.focal_px * pitch_m) + 1 / focus_m[-1])
    lens = Lens(float(f"{focal_length_m:.4g}"), f_number, float(f"{pitch_m:.4g}"))
    planes = [
        Plane(f"plane{index}", f"/plane{index}/image_raw", each, _TRANSMISSION if index < count - 1 else 1.0)
        for index, each in enumerate(focus_m)
    ]
    # Depth is read from the two planes on which a point is sharpest.
    errors_px = (
        _SHARP_ERROR_PX + _ERROR_PER_BLUR * sum(sorted(lens.confusion_px(z, each) for each in focus_m)[:2]) / 2
        for z in demand.distances_m
    )
    distances = ", ".join(f"{each:.3g}" for each in focus_m)
    details = f"{lens.focal_length_m * 1000:.3g} mm at f/{f_number:g}, focused at {distances} m"
    rig = FocalRig.of("designed", demand.range_m, lens, demand.size, planes)
    return Candidate(family, rig, lens.aperture_m, details, "", tuple(errors_px))


def _readable(demand: Demand, made: Candidate, last: float) -> bool:
    assert isinstance(made.rig, FocalRig)
    span_px, length_m = made.width_m * demand.focal_px * demand.span_per_m, made.rig.lens.focal_length_m
    return _LEAST_SPREAD_PX / (last - _FIRST) <= span_px <= _MOST_BLUR_PX and 0.001 <= length_m < demand.range_m[0] / 2


def _spreads(demand: Demand, family: str, f_number: float) -> list[Candidate]:
    return [made for last in _LASTS if _readable(demand, made := _focal(demand, family, f_number, last), last)]


def _best_focal(demand: Demand, family: str, caution: float) -> Candidate | None:
    """The smallest aperture that meets the demand, or else the widest whose blur can be read."""
    stops = *(stop for stop in _F_NUMBERS if stop > demand.min_f_number), demand.min_f_number
    widest = None
    for f_number in stops:
        lenses = _spreads(demand, family, f_number)
        if (best := min(lenses, key=lambda each: demand.worst(each.error_percent), default=None)) is None:
            continue
        if _MARGIN * caution * demand.worst(best.error_percent) <= demand.error_percent:
            return best
        cause = (
            "--min-f-number and --sensor-width allow no more"
            if f_number == stops[-1]
            else "more would blur the nearest things too much"
        )
        widest = replace(best, limit=f"its aperture is only {best.width_m * 1000:.2g} mm, and {cause}")
    return widest


def sized(demand: Demand, family: str, caution: float = 1.0) -> Candidate | None:
    """One of ``families``, for an error ``caution`` times the usual one. None if none could work over the range."""
    return _array(demand, family, caution) if family in _LAYOUTS else _best_focal(demand, family, caution)


def alternatives(demand: Demand, failed: Candidate, caution: float) -> list[Candidate]:
    """To try next: a wider one, if there is one, and a focal camera's other spreads of focus."""
    wider = sized(demand, failed.family, caution)
    found = [wider] if wider and wider.width_m > failed.width_m else []
    if isinstance(failed.rig, FocalRig):
        spreads = _spreads(demand, failed.family, failed.rig.lens.f_number)
        found += [each for each in spreads if each.details != failed.details]
    return found


def families(demand: Demand) -> list[str]:
    """The layouts and numbers of planes that the demand allows."""
    arrays = {family: len(places) for family, (places, _) in _LAYOUTS.items()}
    counts = {"array": arrays, "focal": _STACKS, "any": arrays | _STACKS}[demand.kind]
    return [family for family, count in counts.items() if count <= demand.max_images]
