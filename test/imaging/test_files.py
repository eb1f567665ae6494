import struct
import zlib

import numpy as np
import pytest

from lf_perception.errors import InputError
from lf_perception.imaging.files import read_image, read_map, write_image

# The first stored byte of the little-endian file is 0x0A, which a header parser could take for whitespace.
VALUES = np.array([[1.5, np.inf, 3], [np.frombuffer(b"\n\0\x80\x40", "<f4")[0], 5, 250]], np.float32)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("scale", "dtype"), [("-1", "<f4"), ("-0.003922", "<f4"), ("1.0", ">f4"), ("2.5e-1", ">f4")])
def test_pfm_scale_gives_only_the_byte_order(tmp_path, scale, dtype, newline):
    header = newline.join(["Pf", "3 2", scale, ""])
    (tmp_path / "map.pfm").write_bytes(header.encode() + VALUES[::-1].astype(dtype).tobytes())
    np.testing.assert_array_equal(read_map(tmp_path / "map.pfm"), VALUES)


def test_written_pfm_reads_back(tmp_path):
    write_image(tmp_path / "map.pfm", VALUES)
    np.testing.assert_array_equal(read_map(tmp_path / "map.pfm"), VALUES)


@pytest.mark.parametrize("content", [b"", b"Pf\n3 2\n-1\n" + bytes(23), b"Pf\n0 0\n-1\n", b"PF\n1 1\n-1\n" + bytes(12)])
def test_malformed_pfm_is_an_input_error(tmp_path, content):
    (tmp_path / "map.pfm").write_bytes(content)
    with pytest.raises(InputError, match=r"map\.pfm does not .* header"):
        read_map(tmp_path / "map.pfm")


def encode_png_chunk(kind, payload):
    return struct.pack(">I", len(payload)) + kind + payload + struct.pack(">I", zlib.crc32(kind + payload))


@pytest.mark.parametrize("read_file", [read_image, read_map])
@pytest.mark.parametrize("suffix", [".png", ".pgm"])
def test_oversized_image_header_is_an_input_error(tmp_path, read_file, suffix):
    chunks = {b"IHDR": struct.pack(">2I5B", 70_000, 70_000, 8, 0, 0, 0, 0), b"IDAT": zlib.compress(b"\0"), b"IEND": b""}
    png = b"\x89PNG\r\n\x1a\n" + b"".join(encode_png_chunk(*chunk) for chunk in chunks.items())
    path = tmp_path / f"large{suffix}"
    path.write_bytes(png if suffix == ".png" else b"P5\n70000 70000\n255\n\0")
    with pytest.raises(InputError, match=f"large{suffix} declares an image size that is too large"):
        read_file(path)
