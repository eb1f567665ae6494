import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lf_perception import InputError
from lf_perception.imaging.depth_encodings import decode_depth

from support.bags import compressed_record, image_record

MILLIMETRES = np.array([[2500, 0, 400], [65535, 1, 2500]], np.uint16)
METRES = np.array([[2.5, np.nan, 0.4], [65.535, 0.001, 2.5]])
IMAGE = image_record(np.zeros((2, 3, 3), np.uint8), 1)


def raw(values, encoding, padding=0):
    rows = np.pad(values.view(np.uint8), ((0, 0), (0, padding)))
    return replace(
        IMAGE, encoding=encoding, step=rows.shape[1], data=rows.ravel(), is_bigendian=values.dtype.byteorder == ">"
    )


def packed(encoding, values, header=b"", suffix=".png"):
    return compressed_record(IMAGE.header, encoding, header + cv2.imencode(suffix, values)[1].tobytes())


@pytest.mark.parametrize(
    "message",
    [
        raw(MILLIMETRES, "16UC1"),
        raw(MILLIMETRES.astype(">u2"), "mono16", padding=2),
        raw(np.nan_to_num(METRES, nan=np.inf).astype(np.float32), "32FC1"),
        packed("16UC1; compressedDepth png", MILLIMETRES, bytes(12)),
        packed("16UC1; png compressed ", MILLIMETRES),
    ],
)
def test_2500_is_two_and_a_half_metres(message):
    assert decode_depth(message) == pytest.approx(METRES, nan_ok=True)


def test_compressed_floats_are_inverse_depth():
    message = packed(
        "32FC1; compressedDepth png", np.array([[3031, 0]] * 2, np.uint16), struct.pack("<iff", 0, 10100, -1009)
    )
    assert decode_depth(message)[0] == pytest.approx([2.5, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (
            packed("16UC1; jpeg compressed mono8", MILLIMETRES.astype(np.uint8), suffix=".jpg"),
            "JPEG destroys depth. Record the raw",
        ),
        (packed("16UC1; png compressed", MILLIMETRES.astype(np.uint8)), "16 bits"),
        (compressed_record(IMAGE.header, "16UC1; compressedDepth rvl", bytes(40)), "format png"),
        (IMAGE, "'rgb8' is not depth"),
        (replace(raw(MILLIMETRES, "16UC1"), height=3), "data has 12 bytes"),
    ],
)
def test_what_cannot_be_depth_is_refused(message, words):
    with pytest.raises(InputError, match=words):
        decode_depth(message)
