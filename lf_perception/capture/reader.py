"""Frames from one source, which may come and go."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.capture.v4l2 import CameraControls, DriverClock, StampSource, set_format
from lf_perception.errors import InputError
from lf_perception.redaction import redact_secrets

_SETTLING_FRAMES = 30
_MAX_CONSECUTIVE_BAD_FRAMES = 30


@dataclass(frozen=True)
class CaptureSettings:
    """What to ask of V4L2 cameras. Pipelines and files state their own."""

    fps: float = 30.0
    fourcc: str = "MJPG"
    lock: bool = True
    exposure: float = 0.0
    """In V4L2's units of 100 microseconds. 0 keeps what the camera settled on."""
    white_balance_k: float = 0.0


@dataclass(frozen=True)
class Frame:
    """An RGB picture, and when it was taken on the monotonic clock."""

    pixels: NDArray[np.uint8]
    taken_ns: int


def check_address(address: str) -> None:
    """Refuse a source that can never work here. One that is merely unplugged may yet."""
    if "!" in address:
        if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
            raise InputError(
                f"This OpenCV has no GStreamer, which '{address}' needs. Use the system's OpenCV, not pip's."
            )
    elif "://" in address:
        raise InputError(
            f"The source {address} is a URL. Give a GStreamer pipeline: "
            "uridecodebin uri=URL ! videoconvert ! video/x-raw,format=BGR ! appsink"
        )
    elif not address.startswith("/dev/") and not Path(address).is_file():
        raise InputError(
            f"The source {address} is no file, no device under /dev and no GStreamer pipeline. Correct the rig file."
        )


class Reader:
    """An open source. A file plays in a loop on the clock that began at ``epoch_ns``, so several stay in step."""

    def __init__(self, address: str, size: tuple[int, int] | None, settings: CaptureSettings, epoch_ns: int) -> None:
        self._settings, self._epoch_ns, self._frames = settings, epoch_ns, 0
        self._address = address
        self._api = (
            cv2.CAP_GSTREAMER if "!" in address else cv2.CAP_V4L2 if address.startswith("/dev/") else cv2.CAP_ANY
        )
        self.locked: bool | None = None
        """Whether exposure and white balance are fixed; None if that has not been tried."""
        self.stamp_source = StampSource.PLAYBACK if self._api == cv2.CAP_ANY else StampSource.ARRIVAL
        self.bad_frame_count = 0
        """How many frames could not be decoded, and were skipped."""
        if redact_secrets(address) != address:
            # OpenCV's warnings quote GStreamer's errors, which quote the pipeline. OpenCV 5 moved the function.
            getattr(cv2.utils, "logging", cv2).setLogLevel(0)
        self._open()
        if self._api == cv2.CAP_V4L2:
            set_format(self._capture, settings.fourcc, size, settings.fps)
            self._controls, self._clock = CameraControls(self._capture), DriverClock()

    def _open(self) -> None:
        if self._api != cv2.CAP_GSTREAMER and not Path(self._address).exists():
            raise InputError(
                f"{self._address} is not there. Plug the camera in, or correct its source in the rig file."
            )
        self._capture, self._next = cv2.VideoCapture(self._address, self._api), 0
        if not self._capture.isOpened():
            raise InputError(
                f"{self._address} cannot be opened. Is another program using it, and are you in the group 'video'?"
            )

    def _grab_live(self) -> int | None:
        if not self._capture.grab():
            return None
        now_ns, self._frames = time.monotonic_ns(), self._frames + 1
        if self._api != cv2.CAP_V4L2:
            return now_ns
        if self._settings.lock and self._frames == _SETTLING_FRAMES:
            self.locked = self._controls.lock_values(self._settings.exposure, self._settings.white_balance_k)
        driver_ns = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)
        taken_ns, self.stamp_source = self._clock.convert_stamp(driver_ns, now_ns)
        return taken_ns

    def _grab_file(self) -> int | None:
        period_ns = round(1e9 / (self._capture.get(cv2.CAP_PROP_FPS) or self._settings.fps))
        behind = (time.monotonic_ns() - self._epoch_ns) // period_ns - self._frames
        self._frames += 1 if behind < 3 else behind + 1
        taken_ns = self._epoch_ns + self._frames * period_ns
        wanted = self._frames % max(1, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        if wanted < self._next:
            self._open()
        while self._next <= wanted:
            self._next += 1
            if not self._capture.grab():
                return None
        time.sleep(max(0, taken_ns - time.monotonic_ns()) / 1e9)
        return taken_ns

    def read(self) -> Frame:
        """Wait for the next frame that can be decoded. The stamp is taken before the slow work of decoding."""
        for _ in range(_MAX_CONSECUTIVE_BAD_FRAMES):
            taken_ns = self._grab_file() if self._api == cv2.CAP_ANY else self._grab_live()
            if taken_ns is None:
                break
            with suppress(cv2.error):  # OpenCV raises on an empty MJPG buffer, and returns None for a corrupt one.
                if (pixels := self._capture.retrieve()[1]) is not None:
                    return Frame(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8), taken_ns)
            self.bad_frame_count += 1
        raise InputError(
            f"{self._address} gives no frames. Check its cable; cameras on one USB bus may lack the bandwidth."
        )

    def close(self) -> None:
        """Release the source."""
        self._capture.release()
