from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from lf_perception.errors import InputError
from lf_perception.imaging.encodings import BitDepth, decode

RGB = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


def message(pixels, encoding, padding=0, **changes):
    rows = np.pad(np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    fields = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1], "data": rows.tobytes()}
    return SimpleNamespace(**fields | {"encoding": encoding, "is_bigendian": pixels.dtype.byteorder == ">"} | changes)


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(("encoding", "order"), [("rgb8", [0, 1, 2]), ("bgr8", [2, 1, 0]), ("bgra8", [2, 1, 0, 0])])
def test_colour_is_exact_with_or_without_padded_rows(encoding, order, padding):
    assert np.array_equal(decode(message(RGB[..., order], encoding, padding)), RGB)


@pytest.mark.parametrize(("dtype", "bits"), [("<u2", 16), (">u2", 16), (">u2", 12)])
def test_sixteen_bits_in_either_byte_order(dtype, bits):
    pixels = np.rint(RGB[..., 0] / 255 * (2**bits - 1)).astype(dtype)
    assert np.array_equal(decode(message(pixels, "mono16", 3), BitDepth(bits)), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_keep_their_colours(pattern):
    block = np.array([{"r": 200, "g": 100, "b": 30}[letter] for letter in pattern], np.uint8).reshape(2, 2)
    assert (decode(message(np.tile(block, (3, 4)), f"bayer_{pattern}8")) == (200, 100, 30)).all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"data": bytes(71)}, "71 bytes, but 4 rows of 18 take 72"),
        ({"step": 6}, "step is 6 bytes, but a row of 6 rgb8 pixels takes 18"),
        ({"encoding": "32FC1"}, "'32FC1' is not one of rgb8"),
        ({"height": 0}, "6x0"),
    ],
)
def test_a_broken_frame_is_refused_with_the_numbers(changes, words):
    with pytest.raises(InputError, match=words):
        decode(SimpleNamespace(**vars(message(RGB, "rgb8")) | changes))


def test_pixels_beyond_the_stated_bits_are_refused():
    with pytest.raises(InputError, match="5000, which does not fit in input_bits = 12"):
        decode(message(np.full((4, 6), 5000, np.uint16), "mono16"), BitDepth(12))


@pytest.mark.parametrize("bit_count", [10, 12, 14, 16])
def test_the_bit_depth_is_detected_and_then_kept_for_darker_images(bit_count):
    bit_depth = BitDepth()
    for expected in (RGB[..., 0], RGB[..., 0] // 20):
        pixels = np.rint(expected / 255 * (2**bit_count - 1)).astype(np.uint16)
        assert np.array_equal(decode(message(pixels, "mono16"), bit_depth)[..., 0], expected)


def test_a_bayer_image_that_image_transport_made_grey_is_not_demosaiced():
    grey = compressed(RGB[..., 0], ".jpg", "bayer_rggb8; jpeg compressed mono8")
    assert np.array_equal(decode(grey), cv2.imdecode(np.frombuffer(grey.data, np.uint8), cv2.IMREAD_COLOR))


def compressed(pixels, suffix, format_):
    return SimpleNamespace(format=format_, data=cv2.imencode(suffix, pixels)[1].tobytes())


@pytest.mark.parametrize(
    ("format_", "order"), [("rgb8; png compressed bgr8", -1), ("png", -1), ("bgr8; png compressed rgb8", 1)]
)
def test_a_compressed_payload_has_the_order_that_its_format_ends_with(format_, order):
    assert np.array_equal(decode(compressed(RGB[..., ::order], ".png", format_)), RGB)


def test_compressed_bayer_is_demosaiced():
    block = np.tile(np.array([[200, 100], [100, 30]], np.uint8), (3, 4))
    assert (decode(compressed(block, ".png", "bayer_rggb8; png compressed ")) == (200, 100, 30)).all()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("share", [0, 0.8])
def test_a_compressed_frame_cut_short_is_refused(suffix, share):
    frame = compressed(np.tile(RGB, (20, 20, 1)), suffix, "jpeg")
    frame.data = frame.data[: int(len(frame.data) * share)]
    with pytest.raises(InputError, match=f"{len(frame.data)} bytes"):
        decode(frame)


def test_both_yuv_orders_give_the_same_colour():
    red = np.tile(np.array([[[90, 81], [240, 81]]], np.uint8), (2, 2, 1))
    for frame in (message(red, "uyvy"), message(red[..., ::-1], "yuv422_yuy2")):
        assert np.abs(decode(frame).astype(int) - (255, 0, 0)).max() <= 2
