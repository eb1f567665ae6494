"""Detection of cameras that publish old images with new stamps.

A repeated image alone proves nothing, as a still, noise-free simulation repeats too. It is stale if another camera
sees a change, or if the same camera has shown sensor noise, which never repeats.
"""

import zlib
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

_HISTORY_LENGTH = 8
"""A stalled driver may cycle through this many buffers."""
_CONFIRMATION_COUNT = 3
_NOISE_RETRY_FRAMES = 8
_SCENE_CHANGE_LEVELS = 4.0
_PATCH_SHAPE = (32, 48)


@dataclass
class _CameraHistory:
    checksums: deque[int] = field(default_factory=lambda: deque(maxlen=_HISTORY_LENGTH))
    samples: NDArray[np.uint8] | None = None
    patch: NDArray[np.float32] | None = None
    noisy_count: int = 0
    """Consecutive frames that differed by sensor noise only. It is latched at ``_CONFIRMATION_COUNT``."""
    noise_test_delay: int = 0
    missed_count: int = 0
    """Frames that it has repeated while another camera's image was new."""


def _sample_centre(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Subsample the green channel without the margins, which hold overlays and what only one camera sees."""
    height, width = image.shape[:2]
    stride = max(1, width // 80)
    return np.ascontiguousarray(image[height // 8 : -height // 8 : stride, width // 8 : -width // 8 : stride, 1])


def _has_scene_changed(samples: NDArray[np.uint8], previous: NDArray[np.uint8] | None) -> bool:
    if previous is None or previous.shape != samples.shape:
        return False
    difference = cv2.blur(cv2.subtract(samples, previous, dtype=cv2.CV_32F), (5, 5))
    return bool(np.abs(difference).max() > _SCENE_CHANGE_LEVELS)


def _is_sensor_noise(patch: NDArray[np.float32], previous: NDArray[np.float32]) -> bool:
    """Return whether the difference is small, spatially white and, unlike motion, independent of the gradient."""
    difference = patch - previous
    if not 0.3 < (rms := np.sqrt(np.mean(difference**2))) < 12 or np.std(cv2.blur(difference, (7, 7))) > 0.4 * rms:
        return False
    gradient = cv2.morphologyEx(patch + previous, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_flat = gradient <= np.median(gradient)
    return bool(abs(difference.mean()) < 0.3 * rms < 0.35 * np.sqrt(np.mean(difference[is_flat] ** 2)))


class StaleImageDetector:
    """Compares each frame set with the sets before it."""

    def __init__(self) -> None:
        self._histories: dict[int, _CameraHistory] = {}

    def find_stale_cameras(self, images: Mapping[int, NDArray[np.uint8]], repeated: Collection[int] = ()) -> set[int]:
        """Return the cameras whose RGB image is stale. ``repeated`` ones equal a frame that was not passed here."""
        new_cameras, unchanged_cameras, sample_pairs = set(), set(repeated), []
        for camera, image in images.items():
            history, samples = self._histories.setdefault(camera, _CameraHistory()), _sample_centre(image)
            checksum = zlib.crc32(samples.data)
            if history.checksums and checksum == history.checksums[-1]:
                unchanged_cameras.add(camera)
                continue
            if checksum not in history.checksums and camera not in repeated:
                new_cameras.add(camera)
                history.missed_count = 0
                self._update_noise_count(history, image)
                sample_pairs.append((samples, history.samples))
            history.checksums.append(checksum)
            history.samples = samples
        stale_cameras = set()
        for camera in images.keys() - new_cameras:
            history = self._histories[camera]
            history.missed_count += bool(new_cameras)
            lost_noise = camera in unchanged_cameras and history.noisy_count >= _CONFIRMATION_COUNT
            is_confirmed = lost_noise or history.missed_count >= _CONFIRMATION_COUNT
            if is_confirmed or any(_has_scene_changed(*pair) for pair in sample_pairs):
                stale_cameras.add(camera)
        return stale_cameras

    @staticmethod
    def _update_noise_count(history: _CameraHistory, image: NDArray[np.uint8]) -> None:
        history.noise_test_delay = max(0, history.noise_test_delay - 1)
        if history.noisy_count >= _CONFIRMATION_COUNT or history.noise_test_delay:
            return
        top, left = (max(0, (side - extent) // 2) for side, extent in zip(image.shape, _PATCH_SHAPE, strict=False))
        previous = history.patch
        history.patch = image[top : top + _PATCH_SHAPE[0], left : left + _PATCH_SHAPE[1], 1].astype(np.float32)
        if previous is None or previous.shape != history.patch.shape:
            return
        if _is_sensor_noise(history.patch, previous):
            history.noisy_count += 1
        else:
            history.noisy_count, history.patch, history.noise_test_delay = 0, None, _NOISE_RETRY_FRAMES
