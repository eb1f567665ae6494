"""The values that rig files of both kinds have."""

import re
from pathlib import Path

from lf_perception.geometry.camera import Distortion
from lf_perception.geometry.rig import MAX_CAMERAS, MAX_PIXELS, Source
from lf_perception.geometry.yaml_fields import Field

_TOPIC = re.compile(r"(~?/)?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*")


def image_size(field: Field, width: float, height: float) -> tuple[int, int]:
    """The size that ``field`` states, if a camera can have it."""
    if width % 1 or height % 1 or min(width, height) < 2 or width * height > MAX_PIXELS:
        raise field.error(
            f"{width:g}x{height:g} must be whole pixels, at least 2x2 and at most {MAX_PIXELS} in all (4096x3072)."
        )
    return int(width), int(height)


def read_distortion(fields: dict[str, Field]) -> Distortion:
    """Return the lens model under the key ``distortion``, or none if the key is absent."""
    if "distortion" not in fields:
        return Distortion()
    lens = fields["distortion"].mapping(["model", "coefficients"])
    model, coefficients = lens["model"].text().lower(), tuple(item.number() for item in lens["coefficients"].items())
    with fields["distortion"].blamed():
        return Distortion(model, coefficients)


def source(camera: Field, fields: dict[str, Field]) -> Source | None:
    """Where capture_node gets the images, if the file says."""
    if "source" not in fields:
        if "tile" in fields:
            raise camera.error("there is a tile but no source. Add the source that it is part of.")
        return None
    place, count = fields["tile"].numbers("place, count") if "tile" in fields else (1, 1)
    if place % 1 or count % 1 or not 1 <= place <= count <= MAX_CAMERAS:
        raise fields["tile"].error("the second of four pictures side by side is [2, 4].")
    address = fields["source"].text()
    if address.isdecimal():
        raise fields["source"].error(
            "camera numbers change between boots. Give the camera's path under /dev/v4l/by-path."
        )
    if "!" not in address and "://" not in address:
        address = str(camera.path.parent.absolute() / Path(address).expanduser())
    return Source(address, (int(place), int(count)))


def topic(field: Field) -> str:
    """A name that ROS accepts."""
    if not _TOPIC.fullmatch(field.text()):
        raise field.error(f"'{field.text()}' is not a ROS topic name. Write it like /cam0/image_raw.")
    return field.text()
