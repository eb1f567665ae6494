"""A V4L2 camera's format, exposure and white balance, and the clock of its buffer stamps."""

from dataclasses import dataclass
from enum import Enum

import cv2

_MAX_LATENCY_NS = 10**9
_MAX_CLOCK_DRIFT = 2e-4


@dataclass(frozen=True)
class _AutoControl:
    """A value that the camera can adjust by itself. Modes are numbered as in linux/v4l2-controls.h."""

    mode_property: int
    auto_modes: tuple[int, ...]
    manual_mode: int
    value_property: int


# Most USB cameras offer V4L2_EXPOSURE_APERTURE_PRIORITY (3), and not V4L2_EXPOSURE_AUTO (0).
_EXPOSURE = _AutoControl(cv2.CAP_PROP_AUTO_EXPOSURE, (3, 0), 1, cv2.CAP_PROP_EXPOSURE)
_WHITE_BALANCE = _AutoControl(cv2.CAP_PROP_AUTO_WB, (1,), 0, cv2.CAP_PROP_WB_TEMPERATURE)


def set_format(capture: cv2.VideoCapture, fourcc: str, size: tuple[int, int] | None, fps: float) -> None:
    """Request a pixel format, a size and a frame rate, in the order that V4L2 needs."""
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*fourcc))
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 2)  # Few buffers keep the latency low.
    if size:
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
    capture.set(cv2.CAP_PROP_FPS, fps)


class CameraControls:
    """Exposure and white balance. They start in automatic mode, as a device keeps the mode of its last user."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture = capture
        self._supported = {
            control
            for control in (_EXPOSURE, _WHITE_BALANCE)
            if any(capture.set(control.mode_property, mode) for mode in control.auto_modes)
            or capture.get(control.mode_property) > 0  # OpenCV gives -1 for a control that the device lacks.
        }

    def lock_values(self, exposure: float, white_balance_k: float) -> bool:
        """Switch to manual mode at these values, or at the current one for 0. Return whether the camera accepted.

        A control that the camera lacks cannot drift, so it is a failure only if a value was requested for it.
        """
        accepted = True
        for control, value in ((_EXPOSURE, exposure), (_WHITE_BALANCE, white_balance_k)):
            if control in self._supported:
                value = value or self._capture.get(control.value_property)
                accepted &= self._capture.set(control.mode_property, control.manual_mode)
            if value > 0:
                accepted &= self._capture.set(control.value_property, value)
        return accepted


class StampSource(str, Enum):
    """The origin of a frame's stamp."""

    DRIVER = "driver"
    ESTIMATED = "driver, with an estimated clock offset"
    ARRIVAL = "arrival"
    PLAYBACK = "playback"


class DriverClock:
    """Maps buffer stamps to the monotonic clock.

    Most drivers use that clock. A Jetson's CSI driver uses the SoC's counter instead. For such a clock, the offset is
    the minimum of ``arrival_ns - driver_ns``, so the stamps are late by the minimum latency but free of queueing delay.
    """

    def __init__(self) -> None:
        self._previous_driver_ns, self._is_monotonic = 0, False
        self._offset_ns: int | None = None

    def convert_stamp(self, driver_ns: int, arrival_ns: int) -> tuple[int, StampSource]:
        """Return the frame's time on the monotonic clock, and its origin."""
        elapsed_ns, self._previous_driver_ns = driver_ns - self._previous_driver_ns, driver_ns
        latency_ns = arrival_ns - driver_ns
        if elapsed_ns <= 0 or driver_ns <= 0:
            self._offset_ns, self._is_monotonic = None, False
            return arrival_ns, StampSource.ARRIVAL
        # Once the clock is known to be monotonic, a larger latency is that of a stale frame.
        self._is_monotonic = latency_ns >= 0 and (self._is_monotonic or latency_ns < _MAX_LATENCY_NS)
        if self._is_monotonic:
            return driver_ns, StampSource.DRIVER
        if self._offset_ns is not None:
            latency_ns = min(latency_ns, self._offset_ns + round(elapsed_ns * _MAX_CLOCK_DRIFT))
        self._offset_ns = latency_ns
        return driver_ns + self._offset_ns, StampSource.ESTIMATED
