"""What real cameras do to a perfect picture."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray


@dataclass(frozen=True)
class Flaws:
    """One camera's departures from the ideal. The defaults change nothing."""

    gain: float = 1.0
    gamma: float = 1.0
    white_balance: tuple[float, ...] = (1.0, 1.0, 1.0)
    vignetting: float = 0.0
    """Share of the light lost at one image width from ``optical_centre``."""
    optical_centre: tuple[float, ...] = (0.5, 0.5)
    noise: float = 0.0
    """Standard deviation at mid-grey, as a share of full scale."""
    noise_grain_px: float = 0.0
    """Demosaicing and compression spread noise over neighbouring pixels."""
    blur_px: float = 0.0
    misalignment_px: tuple[float, ...] = (0.0, 0.0, 0.0)
    """Rectification error: shift right, shift down, and roll as a shift at the image's side."""

    @classmethod
    def random(cls, rng: Generator, mismatch: float, noise: float = 0.0, blur_px: float = 0.0) -> "Flaws":
        """A camera of a rig. ``mismatch`` 0 is a perfect set of cameras and 1 a cheap one."""
        return cls(
            gain=float(np.exp(rng.normal(0, 0.15 * mismatch))),
            gamma=float(np.exp(rng.normal(0, 0.06 * mismatch))),
            white_balance=tuple(np.exp(rng.normal(0, 0.05 * mismatch, 3))),
            vignetting=rng.uniform(0, 0.3) * mismatch,
            optical_centre=tuple(rng.random(2)),
            noise=noise * rng.uniform(0.8, 1.25),
            noise_grain_px=float(rng.choice([0, 0.7])),
            blur_px=blur_px + rng.uniform(0, 0.4) * mismatch,
            misalignment_px=tuple(rng.normal(0, 0.2 * mismatch, 3)),
        )

    def apply(self, image: NDArray[np.uint8], rng: Generator) -> NDArray[np.uint8]:
        """What this camera records of ``image`` (H, W, 3)."""
        height, width = image.shape[:2]
        curve = np.linspace(0, 1, 256)[:, None, None] ** self.gamma * self.gain * np.array(self.white_balance)
        light = cv2.LUT(image, curve.astype(np.float32))
        if any(self.misalignment_px):
            right, down, roll = self.misalignment_px
            move = cv2.getRotationMatrix2D((width / 2, height / 2), np.degrees(2 * roll / width), 1)
            move[:, 2] += np.array([right, down])
            light = cv2.warpAffine(light, move, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        if self.blur_px > 0.2:
            light = cv2.GaussianBlur(light, (0, 0), self.blur_px)
        if self.vignetting:
            x = np.linspace(0, 1, width, dtype=np.float32) - np.float32(self.optical_centre[0])
            y = (np.linspace(0, 1, height, dtype=np.float32) - np.float32(self.optical_centre[1])) * (height / width)
            light = light * (1 - np.float32(self.vignetting) * (x * x + (y * y)[:, None]))[..., None]
        if self.noise:
            grain = np.asarray(rng.standard_normal(light.shape, np.float32))
            if self.noise_grain_px:
                grain = 2 * cv2.GaussianBlur(grain, (3, 3), self.noise_grain_px)
            light = light + grain * np.float32(self.noise) * np.sqrt(0.5 + np.abs(light))
        return np.asarray(cv2.convertScaleAbs(np.maximum(light, 0), alpha=255), np.uint8)
