"""Feature tracks across the views of one instant, and how well camera positions explain them."""

import cv2
import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
"""(N, 2) pixel coordinates; NaN where a feature has no match."""
MIN_TRACK_COUNT, MIN_ALARM_TRACK_COUNT = 12, 20
WARN_PX, ACT_PX = 0.7, 1.3
"""The misalignment from which a warning is given, and from which depth is withheld."""
_FEATURE_COUNT, _CANDIDATE_COUNT, _GUIDED_FEATURE_COUNT = 400, 1500, 100
_BUCKETS_PER_SIDE = 8
_BORDER_PX = 8
_MAX_CONTRAST_GAIN = 3.0
_MIN_CONFIRMATION_COUNT = 8
_TRACKER = {"winSize": (15, 15), "maxLevel": 0, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}
_PATCH_OFFSETS = np.mgrid[-6:7:2, -6:7:2].reshape(2, -1).T.astype(np.float32)
_MAX_SEARCH_STEPS = 600


def _sample_epipolar_segments(pixels: NDArray[np.float32], max_shift_px: NDArray[np.float64]) -> Points:
    """Return positions (N, S, 2), about one pixel apart, from each of ``pixels`` to its displacement."""
    step_count = int(np.clip(np.linalg.norm(max_shift_px), 2, _MAX_SEARCH_STEPS))
    return pixels[:, None] + np.linspace((0, 0), max_shift_px, step_count)


class Features:
    """Corners of one RGB view, spread over the image so that one high-contrast object cannot supply them all."""

    def __init__(self, view: NDArray[np.uint8]) -> None:
        # Equalization evens out the cameras' exposure. Its gain is limited, or a blank wall would be all corners.
        self.luma = cv2.createCLAHE(_MAX_CONTRAST_GAIN, (1, 1)).apply(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY))
        orb = cv2.ORB.create(
            _CANDIDATE_COUNT, nlevels=1, edgeThreshold=_BORDER_PX, scoreType=cv2.ORB_FAST_SCORE, fastThreshold=20
        )
        keypoints = orb.detect(self.luma)
        if len(keypoints) < _FEATURE_COUNT / 2:
            orb.setFastThreshold(6)
            keypoints = orb.detect(self.luma)
        keypoints = sorted(keypoints, key=lambda keypoint: -keypoint.response)
        pixels = np.array([keypoint.pt for keypoint in keypoints]).reshape(-1, 2)
        buckets = (pixels * _BUCKETS_PER_SIDE // self.luma.shape[::-1]) @ (1, _BUCKETS_PER_SIDE)
        order = np.argsort(buckets, kind="stable")
        rank_in_bucket = np.arange(len(order)) - np.searchsorted(buckets[order], buckets[order])
        selected = [keypoints[index] for index in order[np.argsort(rank_in_bucket, kind="stable")[:_FEATURE_COUNT]]]
        for keypoint in selected:
            keypoint.angle = 0  # Rectified views are upright, and an estimated orientation only adds noise.
        described, self.descriptors = orb.compute(self.luma, selected)
        self.pixels = np.array([keypoint.pt for keypoint in described], np.float32).reshape(-1, 2)

    def track_into(self, other: "Features") -> Points:
        """Return the subpixel position of each feature in ``other``, searched over the whole image."""
        tracked = np.full(self.pixels.shape, np.nan)
        if min(len(self.pixels), len(other.pixels)) < MIN_TRACK_COUNT:
            return tracked
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(self.descriptors, other.descriptors, 2)
        matches = np.array([(a.queryIdx, a.trainIdx) for a, b in pairs if a.distance < min(50, 0.7 * b.distance)])
        if len(matches) < MIN_TRACK_COUNT:
            return tracked
        tracked[matches[:, 0]] = self._refine_matches(other, self.pixels[matches[:, 0]], other.pixels[matches[:, 1]])
        return tracked

    def _refine_matches(self, other: "Features", start: NDArray[np.float32], guess: NDArray[np.float32]) -> Points:
        refined, status, _ = cv2.calcOpticalFlowPyrLK(self.luma, other.luma, start, guess.copy(), **_TRACKER)  # type: ignore[call-overload]
        refined = refined.reshape(-1, 2)
        return np.where((status == 1) & (np.abs(refined - guess).max(1, keepdims=True) < 2), refined, np.nan)

    def _sample_patches(self, centres: NDArray[np.floating]) -> NDArray[np.float32]:
        """Return zero-mean, unit-norm patches (N, S, P) at ``centres`` (N, S, 2)."""
        grid = (centres.astype(np.float32)[:, :, None] + _PATCH_OFFSETS).reshape(len(centres), -1, 2)
        smoothed = cv2.GaussianBlur(self.luma, (0, 0), 1)
        samples = cv2.remap(smoothed, grid, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        patches = samples.reshape(*centres.shape[:2], -1).astype(np.float32)
        patches -= patches.mean(2, keepdims=True)
        return np.asarray(patches / (np.linalg.norm(patches, axis=2, keepdims=True) + 1e-3))

    def _correlate(self, other: "Features", start: NDArray[np.float32], candidates: Points) -> NDArray[np.float32]:
        """Return the normalized cross-correlation (N, S) of ``start`` (N, 2) with ``candidates`` (N, S, 2)."""
        return np.einsum("nsp,np->ns", other._sample_patches(candidates), self._sample_patches(start[:, None])[:, 0])

    def reject_ambiguous(self, other: "Features", tracked: Points, max_shift_px: NDArray[np.float64]) -> Points:
        """Return ``tracked`` without the features that also match elsewhere, as on a repetitive pattern.

        The search follows the epipolar segment up to the displacement ``max_shift_px`` (2,). A feature that matches
        there agrees with the calibration, so its other match is no evidence against it.
        """
        if not len(indices := np.flatnonzero(np.isfinite(tracked[:, 0]))):
            return tracked
        start, matched = self.pixels[indices], tracked[indices, None]
        candidates = _sample_epipolar_segments(start, max_shift_px)
        is_elsewhere = np.linalg.norm(candidates - matched, axis=2) > 3.5
        is_similar = self._correlate(other, start, candidates) > self._correlate(other, start, matched) - 0.1
        unambiguous = tracked.copy()
        unambiguous[indices[(is_elsewhere & is_similar).any(1)]] = np.nan
        return unambiguous

    def measure_epipolar_error(self, other: "Features", max_shift_px: NDArray[np.float64]) -> float:
        """Return how far most matches near the epipolar segments are from them, in pixels; infinite with too few.

        This confirms a calibration where features are too few or too repetitive for ``track_into``.
        """
        if not len(start := self.pixels[:: len(self.pixels) // _GUIDED_FEATURE_COUNT + 1]):
            return np.inf
        candidates = _sample_epipolar_segments(start, max_shift_px)
        correlation = self._correlate(other, start, candidates)
        if not (is_matched := correlation.max(1) > 0.85).any():
            return np.inf
        guess = candidates[np.arange(len(start)), correlation.argmax(1)][is_matched].astype(np.float32)
        normal = max_shift_px[::-1] * (1, -1) / np.linalg.norm(max_shift_px)
        errors_px = np.abs((self._refine_matches(other, start[is_matched], guess) - guess) @ normal)
        errors_px = errors_px[np.isfinite(errors_px)]
        return float(np.quantile(errors_px, 0.75)) if len(errors_px) >= _MIN_CONFIRMATION_COUNT else np.inf

    def find_repetitive(self) -> NDArray[np.bool_]:
        """Return which features (N,) have a near-duplicate descriptor in their own image."""
        if len(self.pixels) < 2:
            return np.zeros(len(self.pixels), bool)
        pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(self.descriptors, self.descriptors, 2)
        return np.array([second.distance < 30 for _, second in pairs])


def count_tracks(tracked: Points) -> int:
    """Return how many features have a match."""
    return int(np.isfinite(tracked[:, 0]).sum())


def fit_disparities(tracks: NDArray[np.float64], positions: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    """Fit one disparity to each feature of ``tracks`` (K, N, 2), for cameras at ``positions`` (K, 2).

    Returns the worst camera's typical error in pixels, and the disparities. The error is infinite if a camera shares
    too few features with the others.
    """
    seen = ~np.isnan(tracks[..., :1])
    shared = seen.sum(0)[:, 0] >= 2
    tracks, seen = np.nan_to_num(tracks[:, shared]), seen[:, shared]
    if seen.sum(1).min() < MIN_TRACK_COUNT / 2:
        return np.inf, np.zeros(1)
    shifts, offsets = (seen * (each - (seen * each).sum(0) / seen.sum(0)) for each in (tracks, positions[:, None]))
    disparities = -(shifts * offsets).sum((0, 2)) / (offsets * offsets).sum((0, 2))
    errors = np.linalg.norm(shifts + disparities[:, None] * offsets, axis=2)
    # The fit absorbs about half of one camera's error. A low quantile ignores false matches.
    typical = max(2 * np.quantile(error[mask], 0.4) for error, mask in zip(errors, seen[..., 0], strict=True))
    return float(typical), disparities
