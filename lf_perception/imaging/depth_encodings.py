"""Metres from the depth images of other sensors: raw, or compressed without loss."""

import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.imaging.encodings import check_layout, checked_size

_RAW = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_PNG = b"\x89PNG"
_HEADER = struct.Struct("<iff")
_REMEDY = "Record the raw 16UC1 or 32FC1 topic, or its /compressedDepth with format png"


def check_depth_encoding(message: Any) -> None:
    """Refuse a kind of image that cannot hold true depth."""
    if not hasattr(message, "format"):
        if message.encoding.lower() not in _RAW:
            raise InputError(f"the encoding '{message.encoding}' is not depth. {_REMEDY}")
    elif _PNG not in (bytes(message.data[:4]), bytes(message.data[_HEADER.size : _HEADER.size + 4])):
        why = "JPEG destroys depth" if bytes(message.data[:2]) == b"\xff\xd8" else "it is not a PNG"
        raise InputError(f"its format is '{message.format}', and {why}. {_REMEDY}")


def _unpacked(message: Any) -> NDArray[Any]:
    payload = bytes(message.data)
    start = payload.index(_PNG)
    checked_size(type(message)(message.header, message.format, payload[start:]))
    values = cv2.imdecode(np.frombuffer(payload, np.uint8, offset=start), cv2.IMREAD_UNCHANGED)
    if values is None or values.dtype != np.uint16 or values.ndim != 2:
        raise InputError(f"its '{message.format}' is damaged, or not one channel of 16 bits. {_REMEDY}")
    if not (start and message.format.lower().startswith("32fc1")):
        return values
    _, scale, offset = _HEADER.unpack_from(payload)
    with np.errstate(divide="ignore"):
        return np.where(values > 0, scale / (values.astype(np.float32) - offset), np.nan).astype(np.float32)


def decode_depth(message: Any) -> NDArray[np.float32]:
    """(H, W) metres, NaN wherever there is no measurement. Whole numbers are millimetres."""
    check_depth_encoding(message)
    if hasattr(message, "format"):
        values = _unpacked(message)
    else:
        dtype = np.dtype((">" if message.is_bigendian else "<") + _RAW[message.encoding.lower()])
        width, height = check_layout(message, dtype.itemsize)
        values = np.ndarray((height, width), dtype, message.data, strides=(message.step, dtype.itemsize))
    depth_m = values.astype(np.float32) / np.float32(1000 if values.dtype.kind == "u" else 1)
    depth_m[(depth_m <= 0) | (depth_m == np.inf)] = np.nan
    return np.asarray(depth_m, np.float32)
