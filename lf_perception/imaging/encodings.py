"""The pixels of sensor_msgs/Image and CompressedImage, from rclpy or a bag, without cv_bridge."""

import io
import re
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lf_perception.errors import InputError

# OpenCV names a Bayer pattern from its second row and column.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_FAMILIES: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
ENCODINGS: dict[str, tuple[int, int, int | None]] = {
    **{f"{family}{8 * size}": (size, *layout) for family, layout in _FAMILIES.items() for size in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (1, 2, cv2.COLOR_YUV2RGB_YUY2)),
    "8uc1": (1, 1, cv2.COLOR_GRAY2RGB),
    "8uc3": (1, 3, cv2.COLOR_BGR2RGB),  # What cv_bridge calls an OpenCV image that it passes through.
}
"""Bytes per value, values per pixel, and the conversion to RGB."""


def stamp_ns(message: Any) -> int:
    """The stamp of a message's header as one integer."""
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def checked_size(message: Any) -> tuple[int, int]:
    """Width and height of an Image or CompressedImage that looks whole. It takes no time to speak of."""
    if hasattr(message, "format"):
        try:
            return Image.open(io.BytesIO(message.data), formats=("JPEG", "PNG")).size
        except (OSError, Image.DecompressionBombError):
            raise InputError(f"its {len(message.data)} bytes of '{message.format}' are no usable JPEG or PNG") from None
    if message.encoding.lower() not in ENCODINGS:
        raise InputError(f"the encoding '{message.encoding}' is not one of {', '.join(ENCODINGS)}")
    size, channels, _ = ENCODINGS[message.encoding.lower()]
    if channels == 2 and message.width % 2:
        raise InputError(f"{message.width}x{message.height} is not a possible size for {message.encoding}")
    return check_layout(message, channels * size)


def check_layout(message: Any, pixel_bytes: int) -> tuple[int, int]:
    """Width and height of an Image whose rows and data are as long as they should be."""
    height, width, step = message.height, message.width, message.step
    if min(height, width) < 2:
        raise InputError(f"{width}x{height} is not a possible size for {message.encoding}")
    if step < width * pixel_bytes:
        raise InputError(
            f"step is {step} bytes, but a row of {width} {message.encoding} pixels takes {width * pixel_bytes}"
        )
    if len(message.data) != step * height:
        raise InputError(f"data has {len(message.data)} bytes, but {height} rows of {step} take {step * height}")
    return width, height


def image_fields(pixels: NDArray[Any]) -> dict[str, Any]:
    """An Image's layout: rgb8 for (H, W, 3) bytes, or 32FC1 or 16UC1 for (H, W) numbers."""
    height, width = pixels.shape[:2]
    encoding = {1: "rgb8", 2: "16UC1", 4: "32FC1"}[pixels.itemsize]
    return {"height": height, "width": width, "encoding": encoding, "is_bigendian": 0, "step": pixels.nbytes // height}


def _decompressed(message: Any) -> tuple[NDArray[Any], str]:
    """The pixels and their family. A format such as 'rgb8; jpeg compressed bgr8' ends with the payload's order."""
    payload = bytes(message.data)
    whole = payload.startswith(b"\x89PNG") or b"\xff\xd9" in payload[payload.rfind(b"\xff\xda") :]
    pixels = cv2.imdecode(np.frombuffer(payload, np.uint8), cv2.IMREAD_UNCHANGED) if whole else None
    if pixels is None:
        raise InputError(f"its {len(payload)} bytes of '{message.format}' are damaged or cut short")
    words = re.findall(r"[a-z_]+", message.format.lower()) or [""]
    if pixels.ndim == 2:
        # For JPEG, image_transport demosaics to grey and ends the format with mono8. For PNG it keeps the mosaic.
        is_mosaic = words[0].startswith("bayer") and words[0] in _FAMILIES and words[-1] != "mono"
        return pixels, words[0] if is_mosaic else "mono"
    return pixels, ("rgb" if words[-1].startswith("rgb") else "bgr") + "a" * (pixels.shape[2] == 4)


class BitDepth:
    """How many low bits of a 16-bit encoding a rig's cameras use. ROS's encodings do not say.

    With ``input_bits`` 0, it is the fewest of 10, 12, 14 and 16 that hold every pixel so far. All cameras share the
    estimate and it never falls, so a dark camera stays dark beside the others, and the scale does not flicker.
    """

    def __init__(self, input_bits: int = 0) -> None:
        self._input_bits, self._bit_count = input_bits, input_bits or 10

    def scale_to_bytes(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """Return 16-bit ``pixels`` as uint8."""
        brightest = int(pixels.max())
        if self._input_bits and brightest >> self._input_bits:
            raise InputError(f"a pixel is {brightest}, which does not fit in input_bits = {self._input_bits}")
        while brightest >> self._bit_count:
            self._bit_count += 2
        return cv2.convertScaleAbs(pixels.astype(np.uint16), alpha=255 / (2**self._bit_count - 1))


def decode(message: Any, bit_depth: BitDepth | None = None) -> NDArray[np.uint8]:
    """(H, W, 3) RGB, possibly a view of the message. Without ``bit_depth``, a 16-bit encoding uses all 16 bits."""
    width, height = checked_size(message)
    if hasattr(message, "format"):
        pixels, family = _decompressed(message)
        conversion = _FAMILIES[family][1]
    else:
        size, channels, conversion = ENCODINGS[message.encoding.lower()]
        dtype, strides = f"{'>' if message.is_bigendian else '<'}u{size}", (message.step, channels * size, size)
        pixels = np.ndarray((height, width, channels), dtype, message.data, strides=strides)
    if pixels.itemsize == 2:
        pixels = (bit_depth or BitDepth(16)).scale_to_bytes(pixels)
    return np.asarray(pixels if conversion is None else cv2.cvtColor(pixels, conversion), np.uint8)
