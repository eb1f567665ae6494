"""A thin lens and its aperture: from distances to blur, magnification and disparity."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.camera import Distortion

APERTURE_SHAPES = ("disc", "square")
MAX_PLANES = 32
LEAST_BLUR_PX = 1.0
"""Between the nearest and the farthest plane. With less, the planes all look alike."""
MAX_BLUR_PX = 400
"""Across all planes and the whole range."""
_RIM_SAMPLES = 12


@dataclass(frozen=True)
class Lens:
    """A thin lens before sensors with square pixels. Distances are measured from the lens."""

    focal_length_m: float
    f_number: float
    pixel_pitch_m: float
    aperture_shape: str = "disc"
    distortion: Distortion = field(default_factory=Distortion)

    @property
    def aperture_m(self) -> float:
        """The diameter of a disc, or the side of a square."""
        return self.focal_length_m / self.f_number

    def conjugate_m(self, distance_m: float) -> float:
        """The sensor distance that focuses on ``distance_m``, or the focus distance of a sensor that far behind."""
        power = 1 / self.focal_length_m - 1 / distance_m
        return 1 / power if power else math.inf

    def focal_px(self, focus_m: float) -> float:
        """The pinhole focal length of a plane focused at ``focus_m``. Its magnification is proportional to it."""
        return self.conjugate_m(focus_m) / self.pixel_pitch_m

    def confusion_px(self, distance_m: float, focus_m: float) -> float:
        """The width of the blur of a point at ``distance_m``, on a plane focused at ``focus_m``.

        With inverse depth as disparity, the aperture is therefore ``aperture_m * focal_px`` wide.
        """
        return self.aperture_m * self.focal_px(focus_m) * abs(1 / distance_m - 1 / focus_m)


@dataclass(frozen=True)
class Aperture:
    """Points that stand for an aperture of width 1, each for a square cell around it."""

    points: NDArray[np.float64]
    """(V, 2)."""
    shares: NDArray[np.float64]
    """(V,) of the light."""
    cell: float

    @classmethod
    def sampled(cls, shape: str, count: int) -> "Aperture":
        """``count`` cells across. Together they spread light exactly as widely as the shape does."""
        fine = (np.arange(count * _RIM_SAMPLES) + 0.5) / (count * _RIM_SAMPLES) - 0.5
        lit = np.hypot(fine, fine[:, None]) < (0.5 if shape == "disc" else 1)
        shares = lit.reshape(count, _RIM_SAMPLES, count, _RIM_SAMPLES).mean((1, 3))
        rows, columns = np.nonzero(shares > 0.1)
        points, shares = (np.column_stack([columns, rows]) + 0.5) / count - 0.5, shares[rows, columns]
        shares /= shares.sum()
        stretch = math.sqrt((1 / 16 if shape == "disc" else 1 / 12) / (shares @ points[:, 0] ** 2 + 1 / 12 / count**2))
        return cls(points * stretch, shares, stretch / count)


def transfer(shape: str, blur_px: NDArray[np.float64], frequencies: NDArray[np.float64]) -> NDArray[np.float64]:
    """The contrast (..., F) that blurs (...) leave of waves at ``frequencies`` (F, 2), in cycles per pixel."""
    if shape == "square":
        return np.sinc(blur_px[..., None] * frequencies[:, 0]) * np.sinc(blur_px[..., None] * frequencies[:, 1])
    return np.interp(np.abs(blur_px[..., None]) * np.hypot(*frequencies.T), _CYCLES, _DISC, right=0)


# A disc's transfer function, 2 J1(x) / x, as the integral over its chords. NumPy has no Bessel J.
_CYCLES = np.linspace(0, 24, 2401)
_CHORDS = (np.arange(64) + 0.5) * (np.pi / 64)
_DISC = np.cos(np.pi * _CYCLES[:, None] * np.cos(_CHORDS)) @ np.sin(_CHORDS) ** 2 / 32
