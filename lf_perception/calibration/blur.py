"""Fitting optics to the blur in aligned planes, with no network and no knowledge of the texture."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.optics import transfer

Floats = NDArray[np.float64]
_PATCHES = 24
_WAVES = 500
_HIGHEST = 0.22
"""Cycles per pixel. Resampling and demosaicing change what is finer."""


class Spectra:
    """Waves in square patches of a stack, each of which is taken to be at one depth."""

    def __init__(self, planes: Sequence[NDArray[np.uint8]], side: int, wave_count: int = _WAVES) -> None:
        grey = np.array([plane.mean(2, dtype=np.float32) for plane in planes])
        grey *= grey.mean() / (grey.mean((1, 2), keepdims=True) + 1e-6)
        side = min(side, *grey.shape[1:])
        corners = itertools.product(*(range(length % side // 2, length - side + 1, side) for length in grey.shape[1:]))
        patches = np.array([grey[:, top : top + side, left : left + side] for top, left in corners])
        patches = patches[np.argsort(-patches.var(1).mean((1, 2)))[:_PATCHES]]
        frequencies = np.stack(np.meshgrid(np.fft.rfftfreq(side), np.fft.fftfreq(side)), -1).reshape(-1, 2)
        radii = np.hypot(*frequencies.T)
        usable = np.flatnonzero((radii > 2.5 / side) & (radii < _HIGHEST))
        # As many slow waves as fast ones: wide blurs leave only those.
        kept = usable[np.argsort(np.random.default_rng(0).random(len(usable)) * radii[usable])[:wave_count]]
        window = cv2.createHanningWindow((side, side), cv2.CV_32F) ** 2
        waves = np.fft.rfft2((patches - patches.mean((2, 3), keepdims=True)) * window, norm="ortho")
        self._frequencies, self._waves = frequencies[kept], waves.reshape(*waves.shape[:2], -1)[..., kept]
        self._power = (np.abs(self._waves) ** 2).sum(1)

    def misfit(self, blur_px: Floats, shape: str) -> Floats:
        """(H, patches): the log power that no sharp texture explains, for each row of ``blur_px`` (H, N)."""
        passed = transfer(shape, blur_px, self._frequencies)
        matched = np.abs(np.einsum("hnf,pnf->hpf", passed, self._waves)) ** 2 / (passed**2).sum(1)[:, None].clip(1e-9)
        return np.asarray(np.log((self._power - matched).clip(0) + 0.1).mean(2))


def find_aperture_width(planes: Sequence[NDArray[np.uint8]], focus: Floats) -> float:
    """The width of a disc, in pixels of blur per unit of ``focus``, that best explains a scene of unknown depths."""
    spectra, span = Spectra(planes, 128), np.ptp(focus)
    depths = np.linspace(focus.min() - 0.2 * span, focus.max() + 0.2 * span, 43)[:, None]

    def best(widths: Floats) -> float:
        return float(min(widths, key=lambda width: spectra.misfit((depths - focus) * width, "disc").min(0).sum()))

    return best(best(np.geomspace(2, 150, 14) / span) * np.geomspace(0.8, 1.25, 7))


def fit_focus(stacks: Sequence[Spectra], targets_px: Floats, focus_px: Floats, shape: str) -> Floats:
    """The planes' true focus, from stacks of flat targets and a first guess. All are in pixels of blur."""

    def misfit(guesses: Floats) -> Floats:
        parts = (
            stack.misfit(target - guesses, shape).mean(1) for stack, target in zip(stacks, targets_px, strict=True)
        )
        return np.asarray(sum(parts))

    spread = (focus_px - focus_px.mean()) / np.ptp(focus_px)
    for reach_px in np.geomspace(max(np.ptp(focus_px) / 3, 4), 0.1, 9):
        for direction in (np.ones_like(focus_px), spread, *np.eye(len(focus_px))):
            guesses = focus_px + np.linspace(-reach_px, reach_px, 11)[:, None] * direction
            focus_px = guesses[misfit(guesses).argmin()]
    return focus_px
