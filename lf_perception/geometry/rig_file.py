"""Rig files. docs/rigs.md describes the format."""

import itertools
import math
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.focal_rig_file import KEYS, focal_document, focal_rig
from lf_perception.geometry.grids import DENSE_SIDE, STAR
from lf_perception.geometry.rig import MAX_CAMERAS, Camera, Rig
from lf_perception.geometry.rig_fields import image_size, read_distortion, source, topic
from lf_perception.geometry.yaml_fields import Field, read_yaml, yaml_text
from lf_perception.redaction import redact_secrets

FORMAT_VERSION = 1
_LEAST_SPACING_M = 5e-4


def _lens(camera: Field, fields: dict[str, Field], size: tuple[int, int] | None) -> tuple[Pinhole | None, Distortion]:
    if "intrinsics" not in fields:
        if "distortion" in fields:
            raise camera.error(
                "there is distortion but no intrinsics. Give both, or neither to take both from camera_info."
            )
        return None, Distortion()
    if size is None:
        raise camera.error("add the size at which the intrinsics were calibrated.")
    pinhole = Pinhole(size, *fields["intrinsics"].numbers("fx, fy, cx, cy"))
    with fields["intrinsics"].blamed():
        pinhole.check()
    return pinhole, read_distortion(fields)


def _camera(field: Field) -> Camera:
    fields = field.mapping(
        ["name", "topic", "position"], ["size", "intrinsics", "distortion", "orientation", "source", "tile"]
    )
    orientation = fields["orientation"].numbers("x, y, z, w") if "orientation" in fields else (0.0, 0.0, 0.0, 1.0)
    if abs(math.hypot(*orientation) - 1) > 0.01:
        raise fields["orientation"].error(
            f"the quaternion has length {math.hypot(*orientation):.3g}, not 1. No turn is [0, 0, 0, 1]."
        )
    size = image_size(fields["size"], *fields["size"].numbers("width, height")) if "size" in fields else None
    pinhole, distortion = _lens(field, fields, size)
    name, position_m = fields["name"].text(), fields["position"].numbers("x, y, z")
    return Camera(
        name,
        topic(fields["topic"]),
        position_m,
        orientation,
        pinhole,
        distortion,
        None if pinhole else size,
        source(field, fields),
    )


def check_cameras(cameras: Sequence[Camera], near_m: float) -> None:
    """Refuse cameras that cannot form an array."""
    if not 1 <= len(cameras) <= MAX_CAMERAS and len(cameras) not in (len(STAR), DENSE_SIDE**2):
        raise InputError(
            f"there are {len(cameras)} cameras, and a rig takes 1 to {MAX_CAMERAS}, "
            f"or for EPINet {len(STAR)} or {DENSE_SIDE**2}."
        )
    for a, b in itertools.combinations(cameras, 2):
        if a.name.lower() == b.name.lower() or a.topic == b.topic:
            raise InputError(
                f"{b.name} on {b.topic} repeats the name or topic of {a.name} on {a.topic}. Give each camera its own."
            )
        if a.source and a.source == b.source:
            raise InputError(f"{a.name} and {b.name} have the same source. Give each its own, or its own tile.")
        spacing_m = math.dist(a.position_m, b.position_m)
        if spacing_m < _LEAST_SPACING_M:
            raise InputError(
                f"{a.name} and {b.name} are {spacing_m * 1000:.3g} mm apart. Give each camera's own centre, in metres."
            )
        if spacing_m > 2 * near_m:
            raise InputError(
                f"{a.name} and {b.name} are {spacing_m:g} m apart, too far to share a view at the nearest depth of "
                f"{near_m:g} m. Positions are in metres: if this is in millimetres, write {spacing_m / 1000:g}."
            )


def load_rig(path: str | os.PathLike[str]) -> Rig:
    """Read and check a rig file of either kind."""
    document = read_yaml(Path(path).expanduser())
    keys = document.mapping(optional=None)
    focal = "cameras" not in keys and ("planes" in keys or "lens" in keys)
    fields = document.mapping(
        ["version", "depth_range", *(KEYS if focal else ["cameras"])], ["name", "topic" if focal else "triggered"]
    )
    if fields["version"].number() != FORMAT_VERSION:
        raise fields["version"].error(
            f"this release reads version {FORMAT_VERSION}. For a later one, upgrade lf_perception."
        )
    near_m, far_m = fields["depth_range"].numbers("nearest, farthest", infinite=True)
    if not 0 < near_m < far_m:
        raise fields["depth_range"].error(f"[{near_m:g}, {far_m:g}] must be metres above 0, the nearest first.")
    name = fields["name"].text() if "name" in fields else "rig"
    if focal:
        return focal_rig(name, (near_m, far_m), fields)
    cameras = tuple(_camera(entry) for entry in fields["cameras"].items())
    with fields["cameras"].blamed():
        check_cameras(cameras, near_m)
    return Rig(name, (near_m, far_m), cameras, triggered="triggered" in fields and fields["triggered"].boolean())


def topic_for(name: str) -> str:
    """A topic for a camera of which only the name is known."""
    word = re.sub(r"[^A-Za-z0-9]+", "_", unicodedata.normalize("NFC", name)).strip("_")
    return f"/{word if word[:1].isalpha() else 'cam' + word}/image_raw"


def _entry(camera: Camera) -> dict[str, object]:
    entry: dict[str, object] = {"name": camera.name, "topic": camera.topic}
    if camera.source:
        entry |= camera.source.entry
    if pinhole := camera.pinhole:
        lens = {"model": camera.distortion.model, "coefficients": camera.distortion.coefficients}
        entry |= {
            "size": pinhole.size,
            "intrinsics": (pinhole.fx, pinhole.fy, pinhole.cx, pinhole.cy),
            "distortion": lens,
        }
    elif camera.size:
        entry["size"] = camera.size
    return entry | {"position": camera.position_m, "orientation": camera.orientation}


def _build_document(rig: Rig) -> dict[str, Any]:
    parts = focal_document(rig) if isinstance(rig, FocalRig) else {"cameras": [_entry(each) for each in rig.cameras]}
    triggered = {"triggered": True} if rig.triggered else {}
    return {"version": FORMAT_VERSION, "name": rig.name, "depth_range": rig.depth_range_m, **triggered, **parts}


def rig_text(rig: Rig) -> str:
    """The rig as a file that ``load_rig`` reads back."""
    return yaml_text(_build_document(rig))


def read_without_secrets(path: Path) -> bytes:
    """Return a rig file's content to keep beside a recording.

    A file with credentials in it is written afresh, without its comments and without the sources that have any.
    """
    content, document = path.expanduser().read_bytes(), _build_document(load_rig(path))
    text = content.decode(errors="replace")
    entries = document.get("cameras") or document["planes"]
    secret_entries = [entry for entry in entries if redact_secrets(address := entry.get("source", "")) != address]
    if not secret_entries and redact_secrets(text) == text:
        return content
    for entry in secret_entries:
        del entry["source"]
        entry.pop("tile", None)
    return ("# This copy omits the original's credentials.\n" + yaml_text(document)).encode()
