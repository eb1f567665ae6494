"""The numbers through which a focal camera's optics enter the networks, in training and in use.

If a surface lies at some disparity, plane a blurred as plane b would be equals plane b blurred as a would be.
Wide blurs are slow, so the networks run one fixed bank of ring filters on a pyramid of each plane. Here the
bank's outputs are combined, for each candidate disparity and pyramid level, into two signals:

- the residual, which cancels the scene if the candidate is right;
- the slope, which is what the residual becomes for each unit by which the surface is nearer.

Their ratio is a Gauss-Newton step. Both are scaled to the same noise everywhere, so no blur is favoured.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.optics import transfer
from lf_perception.geometry.sweep import PLANE_SPACING_PX

LEVELS = 4
TRAITS = 2 * LEVELS + 3
TOLERANCE = 2.0
"""Confidence is the chance of an error below this many units: half the spacing of the candidates."""
_RINGS = ((1,), (2,), (4,), (5,), (8,), (9,), (10,), (13, 18))
"""The squared radii in each of the bank's filters."""
_LEAST_SPACING_PX = 0.75
_NOISE = 0.15
"""The power of noise that the filters allow for, against a scene's power of one over the frequency squared."""


@dataclass(frozen=True)
class FocusSweep:
    """How to search a stack. Disparities are in units of a quarter of the candidates' spacing."""

    planes: NDArray[np.float32]
    """(D,) candidates."""
    focus: NDArray[np.float32]
    """(N,) where each image is sharp."""
    filters: NDArray[np.float32]
    """(LEVELS, 2 D, N * rings): the weights of the residuals, then of the slopes."""
    traits: NDArray[np.float32]
    """(TRAITS, D): the logarithms of what an average scene gives in each signal, and of the two least blurs."""
    unit_px: float
    """Pixels of blur in a unit."""


def ring_bank() -> NDArray[np.float64]:
    """(rings, 7, 7): the mean of a ring of pixels, less the centre."""
    squared = np.arange(-3, 4) ** 2 + np.arange(-3, 4)[:, None] ** 2
    rings = np.array([np.isin(squared, radii) for radii in _RINGS], float)
    return np.asarray(rings / rings.sum((1, 2), keepdims=True) - (squared == 0))


@cache
def _spectra(level: int) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Frequencies (F, 2), the scene's covariance between rings at each (F, rings²), and the noise's in all."""
    radii, angles = np.meshgrid((np.arange(32) + 0.5) / 32 * min(0.62, 0.8 / 2**level), np.radians([7.5, 22.5, 37.5]))
    frequencies = np.stack([radii * np.cos(angles), radii * np.sin(angles)], -1).reshape(-1, 2)
    waves = np.cos(2 * np.pi * frequencies[..., None] * np.arange(-3, 4) * 2**level)
    gains = np.einsum("jyx,fx,fy->fj", ring_bank(), waves[:, 0], waves[:, 1])
    for finer in range(level):  # Each halving of the pyramid filters by 1, 3, 3, 1.
        gains *= np.cos(np.pi * frequencies * 2**finer).prod(1, keepdims=True) ** 3
    area = 2 * np.pi * radii.ravel() * radii[0, 0] * 2 / 3
    products = (gains[:, :, None] * gains[:, None]).reshape(len(gains), -1) * area[:, None]
    return frequencies, products / radii.reshape(-1, 1) ** 2, products.sum(0)


def _groups(candidates_px: NDArray[np.float64], focus_px: NDArray[np.float64], level: int) -> NDArray[np.float64]:
    """Weights (D, G, N) of up to three means of planes: around the sharpest, behind it, and in front of it."""
    if len(focus_px) <= 3:
        return np.broadcast_to(np.eye(len(focus_px)), (len(candidates_px), len(focus_px), len(focus_px)))
    # Rounded, so that a candidate midway between two planes goes the same way in any unit.
    ahead = focus_px - focus_px[np.abs(focus_px - candidates_px[:, None]).round(6).argmin(1), None]
    reach = min(3.5 * 2**level, np.ptp(focus_px) / 2)
    logits = -((ahead[:, None] / reach - np.array([0, -1, 1])[:, None]) ** 2) * np.array([16, 4, 4])[:, None]
    member = np.stack([np.ones_like(ahead, bool), ahead < 0, ahead > 0], 1)
    logits = np.where(member, logits, -1e30)
    weights = np.exp(logits - logits.max(2, keepdims=True)) * member
    return np.asarray(weights / weights.sum(2, keepdims=True).clip(1e-9))


def _filters(
    candidates_px: NDArray[np.float64], focus_px: NDArray[np.float64], shape: str, level: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Weights (2, D, N * rings) of the residual that tells most about disparity and of its slope per pixel of blur.

    Also the power (2, D) that an average scene gives in each.
    """
    frequencies, scene, noise = _spectra(level)
    groups, rings = _groups(candidates_px, focus_px, level), len(_RINGS)
    count, width = groups.shape[:2]
    blur_px, step_px = candidates_px[:, None] - focus_px, 0.4 * 2**level
    passed, farther, nearer = (groups @ transfer(shape, blur_px + e, frequencies) for e in (0, -step_px, step_px))

    def between(pairs: NDArray[np.float64]) -> NDArray[np.float64]:
        return pairs.reshape(count, width, width, rings, rings).swapaxes(2, 3).reshape(count, width * rings, -1)

    grain = between((groups @ groups.swapaxes(1, 2) + 1e-4 * np.eye(width))[..., None] * noise)
    covariance = between((passed[:, :, None] * passed[:, None]).reshape(-1, len(scene)) @ scene) + _NOISE * grain
    change = between((passed[:, :, None] * (nearer - farther)[:, None]).reshape(-1, len(scene)) @ scene) / (2 * step_px)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    response = whiten @ change @ whiten.swapaxes(1, 2)
    residual = np.linalg.eigh(response.swapaxes(1, 2) @ response)[1][..., -1:]
    slope = response @ residual
    slope -= residual * (residual * slope).sum(1, keepdims=True)  # What leaks through must not bias the step.
    both = whiten.swapaxes(1, 2) @ np.concatenate([residual, slope], 2)
    both /= np.sqrt(both[..., :1].swapaxes(1, 2) @ grain @ both[..., :1])
    spread = np.einsum("dgn,dgjs->sdnj", groups, both.reshape(count, width, rings, 2)).reshape(2, count, -1)
    return spread, (both * (covariance @ both)).sum(1).T


def candidate_count(span_px: float, spacing_px: float) -> int:
    """Candidates that cover a span of blur with a spare one at each end; a multiple of four."""
    return max(16, 4 * math.ceil((span_px / spacing_px + 3) / 4 - 1e-6))


def plan_focus_sweep(
    focus_px: NDArray[np.float64], range_px: tuple[float, float], shape: str, spacing_px: float
) -> FocusSweep:
    """The sweep for planes focused at ``focus_px``. Lengths are disparities times the aperture's width.

    Candidates are at most ``spacing_px`` apart, and closer where sixteen of them cover the range.
    """
    low, high = range_px
    count, spacing_px = (
        candidate_count(high - low, spacing_px),
        float(np.clip((high - low) / 13, _LEAST_SPACING_PX, spacing_px)),
    )
    candidates_px = (low + high) / 2 + spacing_px * (np.arange(count) - (count - 1) / 2)
    unit_px = spacing_px / PLANE_SPACING_PX
    weights, powers = zip(*(_filters(candidates_px, focus_px, shape, level) for level in range(LEVELS)), strict=True)
    per_unit = np.array([1, unit_px])[:, None]
    filters = (np.array(weights) * per_unit[..., None]).reshape(LEVELS, 2 * count, -1)
    least_px = np.sort(np.abs(candidates_px - focus_px[:, None]), 0)[:2]
    powers_log = np.log(np.concatenate(np.array(powers) * per_unit**2) + 1e-4) * 0.3
    traits = np.concatenate([powers_log, np.log(least_px / 6 + 0.2), np.full((1, count), np.log(unit_px) + 0.5)])
    numbers = candidates_px / unit_px, focus_px / unit_px, filters, traits
    planes, focus, filters, traits = (array.astype(np.float32) for array in numbers)
    return FocusSweep(planes, focus, filters, traits, unit_px)


def layer_prior(place: NDArray[np.float64]) -> NDArray[np.float32]:
    """Log weights of the visible and the hidden layer, for a view at ``place`` in aperture widths from the centre."""
    hidden = min(float(np.linalg.norm(place)), 0.12)
    return np.log(np.array([1 - hidden, hidden + 1e-30], np.float32))
