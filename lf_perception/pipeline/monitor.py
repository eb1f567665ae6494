"""Seeing from the images that a calibration no longer holds, and whose.

Points are tracked into every view. In a true rig, each point's places differ by one disparity times
the cameras' positions. If they do not, the monitor tries swapping two feeds, and leaving one out.
"""

import itertools
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from lf_perception.diagnostics.feature_tracks import (
    ACT_PX,
    MIN_ALARM_TRACK_COUNT,
    MIN_TRACK_COUNT,
    WARN_PX,
    Features,
    Points,
    count_tracks,
    fit_disparities,
)
from lf_perception.geometry.rectification import Rectifier
from lf_perception.pipeline.findings import Finding, Level
from lf_perception.pipeline.frame import Views

_CONFIRMATION_PX = 0.5
_UNVERIFIED = Finding(
    Level.WARN,
    "Too few of its features match the other cameras' to check its calibration, so it is left out. "
    "Check its focus, exposure and orientation, and its topic in the rig file.",
)


@dataclass(frozen=True)
class Verdict:
    """What the last check found."""

    findings: dict[int, Finding] = field(default_factory=dict)
    excluded: frozenset[int] = frozenset()
    """Cameras to do without."""
    blind: bool = False
    """The fault is large and no single camera explains it, so no depth can be trusted."""
    misalignment_px: float | None = None
    """None until a scene has had enough texture to tell."""
    unverified: frozenset[int] = frozenset()
    """Cameras that have never matched the others. They are also ``excluded``."""


class Monitor:
    """Keeps its verdict until a frame gives it grounds for another."""

    def __init__(self, rectifier: Rectifier) -> None:
        self._rectifier, self.verdict = rectifier, Verdict()
        self._positions = rectifier.positions_px_m
        self._verified: set[int] = set()

    def check_views(self, views: Views, can_alarm: bool = True) -> Verdict:
        """Check the rectified views of one instant, and return the updated verdict.

        Without ``can_alarm``, a misalignment may have another cause, so only a good fit changes the verdict.
        """
        features = {camera: Features(view) for camera, view in views.items()}
        # A suspect may show something else altogether, so it does not lead. Neither may the first choice.
        leads = sorted(features, key=lambda camera: (camera in self.verdict.findings, -len(features[camera].pixels)))
        tracks: dict[int, Points] = {}
        for lead in leads[: min(2, len(leads) - 1)]:
            if len(tracks := self._track_features(features, lead)) >= 2:
                break
        if not can_alarm and (len(tracks) < 2 or self._score(tracks) >= WARN_PX):
            return self.verdict
        self.verdict = self._update_verdict(tracks, views.keys())
        self._confirm_cameras(features, min(self._verified & views.keys(), default=leads[0]))
        if self.verdict.misalignment_px is not None:
            unverified = frozenset(views.keys() - self._verified)
            findings = {camera: each for camera, each in self.verdict.findings.items() if each is not _UNVERIFIED}
            self.verdict = replace(
                self.verdict,
                findings=findings | dict.fromkeys(unverified, _UNVERIFIED),
                excluded=self.verdict.excluded - self.verdict.unverified | unverified,
                unverified=unverified,
            )
        return self.verdict

    def _update_verdict(self, tracks: dict[int, Points], cameras: Set[int]) -> Verdict:
        """Return the verdict on ``tracks``, or the current one if they are insufficient to replace it."""
        # A finding is cleared only by a check that includes its camera.
        suspects = self.verdict.findings.keys() & cameras & self._verified
        if len(tracks) < 2 or suspects - tracks.keys():
            return self.verdict
        verdict = self._judge(tracks)
        if verdict.findings and min(map(count_tracks, tracks.values())) < MIN_ALARM_TRACK_COUNT:
            return self.verdict
        self._verified |= tracks.keys()
        return verdict

    def _confirm_cameras(self, features: dict[int, Features], lead: int) -> None:
        """Verify the cameras that no track has reached, by a search along their epipolar lines."""
        for camera in features.keys() - self._verified - {lead}:
            error_px = features[lead].measure_epipolar_error(features[camera], self._get_max_shift(lead, camera))
            if error_px < _CONFIRMATION_PX:
                self._verified |= {lead, camera}
                self.verdict = replace(self.verdict, misalignment_px=max(error_px, self.verdict.misalignment_px or 0))

    def _get_max_shift(self, lead: int, camera: int) -> NDArray[np.float64]:
        """Return the displacement (2,) from ``lead`` to ``camera`` of a point at the nearest depth."""
        return np.asarray((self._positions[lead] - self._positions[camera]) / self._rectifier.rig.depth_range_m[0])

    def _track_features(self, features: dict[int, Features], lead: int) -> dict[int, Points]:
        """Return the positions of ``lead``'s features in each camera that shares enough of them."""

        def select_tracked(tracks: dict[int, Points]) -> dict[int, Points]:
            return {c: points for c, points in sorted(tracks.items()) if count_tracks(points) >= MIN_TRACK_COUNT}

        own, others = features[lead], features.keys() - {lead}
        tracks = select_tracked({lead: own.pixels.astype(float)} | {c: own.track_into(features[c]) for c in others})
        if len(tracks) < 2 or self._score(tracks) < WARN_PX:
            return tracks
        # Only a suspected fault is worth the search for repetitive patterns.
        is_repetitive = own.find_repetitive()
        for camera in others & tracks.keys():
            tracks[camera][is_repetitive] = np.nan
            tracks[camera] = own.reject_ambiguous(features[camera], tracks[camera], self._get_max_shift(lead, camera))
        return select_tracked(tracks)

    def _score(self, tracks: dict[int, Points]) -> float:
        """Return the worst camera's typical error, or how far the scene lies beyond infinity, in pixels."""
        positions = self._positions[list(tracks)]
        error_px, inverse_depth = fit_disparities(np.array(list(tracks.values())), positions)
        return float(max(error_px, -np.median(inverse_depth) * np.ptp(positions, axis=0).max()))

    def _as_seen_by(self, camera: int, feed: int, places: NDArray[np.float64]) -> NDArray[np.float64]:
        """The places, had this feed been rectified as ``camera``."""
        known, result = np.isfinite(places[:, 0]), places.copy()
        result[known] = self._rectifier.from_raw(camera, self._rectifier.to_raw(feed, places[known]))
        return result

    def _names(self, cameras: Sequence[int], joint: str) -> str:
        return f" {joint} ".join(self._rectifier.rig.cameras[camera].name for camera in cameras)

    def _judge(self, tracks: dict[int, NDArray[np.float64]]) -> Verdict:
        error_px = self._score(tracks)
        if error_px < WARN_PX:
            return Verdict(misalignment_px=error_px)
        fits_px = max(WARN_PX, 0.4 * error_px)
        swaps = {
            (a, b): self._score(tracks | {a: self._as_seen_by(a, b, tracks[b]), b: self._as_seen_by(b, a, tracks[a])})
            for a, b in itertools.combinations(tracks, 2)
        }
        pair = min(swaps, key=swaps.__getitem__)
        if error_px >= ACT_PX and swaps[pair] < WARN_PX:
            message = f"The feeds of {self._names(pair, 'and')} are swapped. "
            message += "Exchange their cables, or their topics or sources in the rig file."
            return Verdict(dict.fromkeys(pair, Finding(Level.ERROR, message)), blind=True, misalignment_px=error_px)

        without = (
            {c: self._score({k: t for k, t in tracks.items() if k != c}) for c in tracks} if len(tracks) > 2 else {}
        )
        best_px = min(without.values(), default=np.inf)
        suspects = [c for c in without if without[c] < min(fits_px, max(WARN_PX, 2 * best_px))] or list(tracks)
        message = f"The calibration of {self._names(suspects, 'or')} has drifted. Run 'lfp calibrate' again."
        message += " If this happens only while the rig moves, its stamps are not the times of exposure."
        large, named = error_px >= ACT_PX, len(suspects) == 1 and best_px < ACT_PX
        finding = Finding(Level.ERROR if large else Level.WARN, message)
        return Verdict(
            dict.fromkeys(suspects, finding), frozenset(suspects * (large and named)), large and not named, error_px
        )
