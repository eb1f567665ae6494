"""Checks a focal camera's stated aperture against the blur in its planes, with no network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.blur import Spectra

MIN_PLANE_COUNT = 3
"""With two planes, another aperture and another depth give nearly the same images."""
_CONFIRMED_PERIOD_FRAMES, _RETRY_PERIOD_FRAMES = 100, 10
_CONFIRMED_LOG_RATIO, _CONTRADICTED_LOG_RATIO = 0.08, 0.15
"""Depth discontinuities within a patch bias the fit by up to about 13%, so the gap between the two is inconclusive."""
_RATIOS = 2 ** (np.arange(-8, 9) / 6)
"""Candidates for the true aperture width over the stated one. The middle one is 1."""
_STATED_INDEX = len(_RATIOS) // 2
_MIN_PATCH_COUNT, _WAVE_COUNT, _DEPTH_COUNT = 4, 120, 120
_NEAR_EXTENSION = 1.5
_MIN_MISFIT_CONTRAST = 0.35
"""In a patch of noise alone, the best hypothesis is less than this below the median one."""
_MIN_T_STATISTIC, _MIN_MISFIT_GAIN = 3.0, 0.015


@dataclass(frozen=True)
class ApertureFit:
    """What one stack shows. If neither flag is set, it has too little texture or defocus to tell."""

    ratio: float = 1.0
    """The fitted aperture width over the stated one."""
    is_confirmed: bool = False
    is_contradicted: bool = False


def _is_significant(gains: NDArray[np.float64]) -> bool:
    """Return whether the per-patch ``gains`` in log misfit are positive by a paired t-test."""
    return bool(gains.mean() > max(_MIN_MISFIT_GAIN, _MIN_T_STATISTIC * gains.std(ddof=1) / np.sqrt(len(gains))))


def fit_aperture(
    planes: Sequence[NDArray[np.uint8]], focus_px: NDArray[np.float64], range_px: tuple[float, float], shape: str
) -> ApertureFit:
    """Fit the aperture to aligned ``planes``. Their focus and the range are in pixels of blur at the stated width."""
    spectra = Spectra(planes, int(np.clip(min(planes[0].shape[:2]) // 4, 96, 128)), _WAVE_COUNT)
    # A surface outside the range must not pass for a wider aperture, so depths from infinity to nearer ones are tried.
    low_px, high_px = min(range_px[0], 0), _NEAR_EXTENSION * range_px[1]
    depth_count = min(round(_DEPTH_COUNT * (high_px - low_px) / (range_px[1] - range_px[0])), 3 * _DEPTH_COUNT)
    blur_px = np.linspace(low_px, high_px, depth_count)[:, None] - focus_px
    by_depth = np.array([spectra.misfit(blur_px * ratio, shape) for ratio in _RATIOS])
    has_texture = np.median(by_depth, axis=(0, 1)) - by_depth.min((0, 1)) > _MIN_MISFIT_CONTRAST
    misfits = by_depth.min(1)[:, has_texture]
    if misfits.shape[1] < _MIN_PATCH_COUNT:
        return ApertureFit()
    means = misfits.mean(1)
    best = int(means.argmin())
    lower, middle, upper = means[np.clip(best + np.arange(-1, 2), 0, len(means) - 1)]
    vertex = 0.5 * (lower - upper) / max(lower - 2 * middle + upper, 1e-9)
    ratio = float(_RATIOS[best] * (_RATIOS[1] / _RATIOS[0]) ** vertex)
    if abs(np.log(ratio)) > _CONTRADICTED_LOG_RATIO:
        return ApertureFit(ratio, is_contradicted=_is_significant(misfits[_STATED_INDEX] - misfits[best]))
    rejects_others = all(_is_significant(misfits[_STATED_INDEX + step] - misfits[best]) for step in (-3, 3))
    return ApertureFit(ratio, is_confirmed=rejects_others and abs(np.log(ratio)) < _CONFIRMED_LOG_RATIO)


class ApertureMonitor:
    """Keeps its last conclusive fit. Arguments are as for ``fit_aperture``."""

    def __init__(self, focus_px: NDArray[np.float64], range_px: tuple[float, float], shape: str) -> None:
        self._optics, self._frames_until_fit = (focus_px, range_px, shape), 0
        self.fit = ApertureFit()

    def check_planes(self, planes: Sequence[NDArray[np.uint8]]) -> ApertureFit:
        """Count one frame, fit it if a fit is due, and return the current result."""
        if len(planes) >= MIN_PLANE_COUNT and self._frames_until_fit == 0:
            fit = fit_aperture(planes, *self._optics)
            self.fit = fit if fit.is_confirmed or fit.is_contradicted else self.fit
            self._frames_until_fit = _CONFIRMED_PERIOD_FRAMES if self.fit.is_confirmed else _RETRY_PERIOD_FRAMES
        self._frames_until_fit = max(0, self._frames_until_fit - 1)
        return self.fit
