"""Reading and writing images, maps, animations, clouds and text."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lf_perception.errors import InputError
from lf_perception.staging import write_text_files

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".ppm", ".pgm", ".bmp", ".tif", ".tiff", ".webp")
_PFM_HEADER = re.compile(rb"Pf\s+(\d{1,9})\s+(\d{1,9})\s+(-?)[\d.eE+-]+(?: *\r?\n|\s)")


def natural_order(name: str) -> list[object]:
    """A sort key by which 2 comes before 10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name.lower())]


def _read(path: Path, flags: int) -> NDArray[Any]:
    try:
        image = cv2.imread(str(path), flags) if path.is_file() else None
    except cv2.error as error:  # OpenCV raises only when it rejects or cannot allocate the size in the header.
        raise InputError(f"{path} declares an image size that is too large to decode. Replace it.") from error
    if image is None:
        raise InputError(f"{path} is missing, cut short or not an image. Replace it.")
    return image


def read_image(path: Path) -> NDArray[np.uint8]:
    """(H, W, 3) RGB, as the sensor saw it: a photograph's orientation tag is ignored."""
    return np.asarray(
        cv2.cvtColor(_read(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION), cv2.COLOR_BGR2RGB), np.uint8
    )


def read_alike(paths: Sequence[Path]) -> NDArray[np.uint8]:
    """(K, H, W, 3) RGB, from images of one size."""
    images = [read_image(path) for path in paths]
    for path, image in zip(paths, images, strict=True):
        if image.shape != images[0].shape:
            raise InputError(
                f"{path} is {image.shape[1]}x{image.shape[0]}, but {paths[0].name} is "
                f"{images[0].shape[1]}x{images[0].shape[0]}. All images must have one size."
            )
    return np.stack(images)


def _read_pfm(path: Path) -> NDArray[np.float32]:
    """Only the sign of the header's scale is used, as the byte order. OpenCV divides the values by its magnitude."""
    content = path.read_bytes()
    if not (header := _PFM_HEADER.match(content)):
        raise InputError(f"{path} does not start with the header of a one-channel PFM file. Replace it.")
    width, height = int(header[1]), int(header[2])
    if not 0 < 4 * width * height <= len(content) - header.end():
        raise InputError(f"{path} does not hold the {width}x{height} values that its header declares. Replace it.")
    values = np.frombuffer(content, "<f4" if header[3] else ">f4", width * height, header.end())
    return values.reshape(height, width)[::-1].astype(np.float32, order="C")


def read_map(path: Path) -> NDArray[np.float32]:
    """(H, W) values of a one-channel image or PFM file."""
    if path.suffix.lower() == ".pfm" and path.is_file():
        return _read_pfm(path)
    return np.asarray(_read(path, cv2.IMREAD_ANYDEPTH), np.float32)


def write_image(path: Path, image: NDArray[Any]) -> None:
    """An RGB picture or a one-channel map, in the format of the path's suffix."""
    path.write_bytes(
        cv2.imencode(path.suffix, image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tobytes()
    )


def write_animation(path: Path, frames: Iterable[NDArray[np.uint8]], frame_ms: int) -> None:
    """A looping GIF. All frames share the first one's palette, so that colours do not flicker."""
    first, *others = (Image.fromarray(frame) for frame in frames)
    palette = first.reduce(2).quantize()
    first, *others = (image.quantize(palette=palette) for image in (first, *others))
    first.save(path, save_all=True, append_images=others, duration=frame_ms, loop=0, optimize=False)


def write_cloud(path: Path, points: NDArray[np.void]) -> None:
    """A binary PLY file of ``geometry.clouds.POINT`` records."""
    types = {"float": "xyz", "uchar": ("blue", "green", "red", "alpha")}
    properties = "".join(f"property {kind} {name}\n" for kind, names in types.items() for name in names)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(points)}\n{properties}end_header\n"
    path.write_bytes(header.encode() + points.tobytes())


def write_whole(path: Path, text: str) -> None:
    """An interruption leaves the old file."""
    write_text_files(path.parent, {path.name: text})
