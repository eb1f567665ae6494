"""Depth against a reference, as sums that add up over frames and bags. docs/evaluation.md defines each score."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

Map = NDArray[np.float32]
_BINS_PER_OCTAVE, _NEAREST_M, _DISTANCE_BINS, _CONFIDENCE_BINS = 4, 2.0**-6, 64, 10
_WANTED, _COVERED, _PAIRS, _RELATIVE, _ABSOLUTE, _SQUARED, _PARALLAX, _PER_PX, _BAD_1, _BAD_3, _DELTA = range(11)
_DELTAS = {"delta_105": 1.05, "delta_1": 1.25, "delta_2": 1.25**2, "delta_3": 1.25**3}
_RATIOS, _SUMS = tuple(_DELTAS.values()), _DELTA + len(_DELTAS)
_MEANS = {"abs_rel": _RELATIVE, "mae": _ABSOLUTE, "bad_1px": _BAD_1, "bad_3px": _BAD_3, "parallax_error_px": _PARALLAX}
SCORES = ("coverage", "rmse", *_MEANS, *_DELTAS)


@njit(cache=True, nogil=True)
def _tally(
    maps: tuple[Map, Map, Map],
    valid: NDArray[np.bool_],
    limits: tuple[float, float, float],
    by_distance: NDArray[np.float64],
    by_confidence: NDArray[np.float64],
) -> None:
    (depths, confidences, truths), (near_m, far_m, baseline) = maps, limits
    for pixel in range(len(truths)):
        depth, truth = np.float64(depths[pixel]), np.float64(truths[pixel])
        if not 0 < truth < np.inf:
            continue
        sums = by_distance[min(max(int(math.log2(truth / _NEAREST_M) * _BINS_PER_OCTAVE), 0), _DISTANCE_BINS - 1)]
        wanted = near_m <= truth <= far_m
        sums[_WANTED] += wanted
        if not 0 < depth < np.inf:
            continue
        error = abs(depth - truth)
        parallax_px = baseline * error / (depth * truth)
        level = by_confidence[min(int(confidences[pixel] * _CONFIDENCE_BINS), _CONFIDENCE_BINS - 1)]
        level[_PAIRS] += 1
        level[_RELATIVE] += error / truth
        level[_BAD_1] += parallax_px > 1
        if not valid[pixel]:
            continue
        sums[_COVERED] += wanted
        sums[_PAIRS] += 1
        sums[_RELATIVE] += error / truth
        sums[_ABSOLUTE] += error
        sums[_SQUARED] += error * error
        sums[_PARALLAX] += parallax_px
        sums[_PER_PX] += truth * truth / baseline
        sums[_BAD_1] += parallax_px > 1
        sums[_BAD_3] += parallax_px > 3
        for index in range(len(_RATIOS)):
            sums[_DELTA + index] += max(depth, truth) < _RATIOS[index] * min(depth, truth)


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _scores(sums: NDArray[np.float64]) -> dict[str, Any]:
    means = _MEANS | {name: _DELTA + index for index, name in enumerate(_DELTAS)}
    squared = _share(sums[_SQUARED], sums[_PAIRS])
    return {
        "coverage": _share(sums[_COVERED], sums[_WANTED]),
        "rmse": squared and math.sqrt(squared),
        **{name: _share(sums[index], sums[_PAIRS]) for name, index in means.items()},
        "pixels": int(sums[_PAIRS]),
    }


@dataclass
class DepthTally:
    """Sums over pixels, by the reference's distance and by our confidence."""

    sums: NDArray[np.float64] = field(default_factory=lambda: np.zeros((_DISTANCE_BINS + _CONFIDENCE_BINS, _SUMS)))

    @classmethod
    def of(
        cls,
        depth_m: Map,
        confidence: Map,
        truth_m: Map,
        valid: NDArray[np.bool_],
        range_m: tuple[float, float],
        baseline: float,
    ) -> "DepthTally":
        """One frame. ``depth_m`` is not yet masked by ``valid``, and ``baseline`` is the parallax at 1 m."""
        tally, maps = cls(), (depth_m.ravel(), confidence.ravel(), truth_m.ravel())
        limits = float(range_m[0]), float(range_m[1]), float(baseline)
        _tally(maps, valid.ravel(), limits, tally.sums[:_DISTANCE_BINS], tally.sums[_DISTANCE_BINS:])
        return tally

    def add(self, sums: ArrayLike) -> None:
        """Take in another tally's."""
        self.sums += np.asarray(sums, float)

    def scores(self) -> dict[str, Any]:
        """Over all pixels. A score with no pixel to go by is None."""
        return _scores(self.sums[:_DISTANCE_BINS].sum(0))

    def by_distance(self) -> list[dict[str, Any]]:
        """``predicted_mae`` is what the optics make of the overall parallax error: it grows as the distance squared."""
        error_px, edges_m = (
            self.scores()["parallax_error_px"],
            _NEAREST_M * 2 ** (np.arange(_DISTANCE_BINS + 1) / _BINS_PER_OCTAVE),
        )
        return [
            {
                "from_m": edges_m[index],
                "to_m": edges_m[index + 1],
                **_scores(sums),
                "predicted_mae": _share((error_px or 0) * sums[_PER_PX], sums[_PAIRS]),
            }
            for index, sums in enumerate(self.sums[:_DISTANCE_BINS])
            if sums[_PAIRS] or sums[_WANTED]
        ]

    def by_confidence(self) -> list[dict[str, Any]]:
        """Also of the pixels that the threshold withholds."""
        return [
            {
                "from": index / _CONFIDENCE_BINS,
                "to": (index + 1) / _CONFIDENCE_BINS,
                "pixels": int(sums[_PAIRS]),
                "abs_rel": sums[_RELATIVE] / sums[_PAIRS],
                "bad_1px": sums[_BAD_1] / sums[_PAIRS],
            }
            for index, sums in enumerate(self.sums[_DISTANCE_BINS:])
            if sums[_PAIRS]
        ]
