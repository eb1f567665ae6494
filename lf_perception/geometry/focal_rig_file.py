"""The part of the rig file format that describes a focal camera."""

from dataclasses import asdict, replace

from lf_perception.geometry.camera import Distortion
from lf_perception.geometry.focal_rig import FocalRig, Plane
from lf_perception.geometry.optics import APERTURE_SHAPES, Lens
from lf_perception.geometry.rig_fields import image_size, read_distortion, source, topic
from lf_perception.geometry.yaml_fields import Field

KEYS = ("size", "lens", "planes")


def _within(field: Field, low: float, high: float, hint: str) -> float:
    if not low <= (value := field.number()) <= high:
        raise field.error(f"{value:g} is not possible: it must be from {low:g} to {high:g}. {hint}")
    return value


def _lens(field: Field) -> Lens:
    fields = field.mapping(["focal_length", "f_number", "pixel_pitch"], ["aperture_shape", "distortion"])
    shape = fields["aperture_shape"].text().lower() if "aperture_shape" in fields else "disc"
    if shape not in APERTURE_SHAPES:
        raise fields["aperture_shape"].error(f"'{shape}' must be {' or '.join(APERTURE_SHAPES)}.")
    return Lens(
        _within(fields["focal_length"], 0.001, 1, "It is in metres: for 25 mm, write 0.025."),
        _within(fields["f_number"], 0.5, 64, "For f/2, write 2."),
        _within(fields["pixel_pitch"], 3e-7, 1e-3, "It is in metres: for 3.45 micrometres, write 3.45e-6."),
        shape,
        read_distortion(fields),
    )


def _plane(field: Field, number: int, lens: Lens, sweep_topic: str | None) -> Plane:
    fitted = ["name", "scale", "offset", "gain"]
    fields = (
        field.mapping(["focus_distance"], fitted)
        if sweep_topic
        else field.mapping(["topic", "focus_distance"], ["transmission", *fitted, "source", "tile"])
    )
    if (focus_m := fields["focus_distance"].number(infinite=True)) <= 1.05 * lens.focal_length_m:
        raise fields["focus_distance"].error(
            f"a lens of {lens.focal_length_m:g} m cannot focus at {focus_m:g} m. Give the metres from the lens to "
            "what is sharp, not to the sensor."
        )
    name = fields["name"].text() if "name" in fields else f"plane{number}"
    plane = Plane(name, sweep_topic or topic(fields["topic"]), focus_m, source=source(field, fields))
    if "transmission" in fields:
        plane = replace(plane, transmission=_within(fields["transmission"], 0.05, 1, "For 92%, write 0.92."))
    if "scale" in fields:
        plane = replace(plane, scale=_within(fields["scale"], 0.5, 25, "It is 1 for a plane focused at infinity."))
    if "gain" in fields:
        plane = replace(plane, gain=_within(fields["gain"], 0.001, 1000, "It is 1 for the brightest plane."))
    return replace(plane, offset_px=fields["offset"].numbers("right, down")) if "offset" in fields else plane


def focal_rig(name: str, depth_range_m: tuple[float, float], fields: dict[str, Field]) -> FocalRig:
    """From a file's top-level ``fields``."""
    lens, size = _lens(fields["lens"]), image_size(fields["size"], *fields["size"].numbers("width, height"))
    if depth_range_m[0] <= lens.focal_length_m:
        raise fields["depth_range"].error(f"it must start beyond the focal length of {lens.focal_length_m:g} m.")
    sweep_topic = topic(fields["topic"]) if "topic" in fields else None
    planes = [_plane(entry, number, lens, sweep_topic) for number, entry in enumerate(fields["planes"].items())]
    if not sweep_topic and len({plane.topic for plane in planes}) < len(planes):
        raise fields["planes"].error(
            "two planes share a topic. Give each its own, or for a sweep one at the top level."
        )
    with fields["planes"].blamed():
        rig = FocalRig.of(name, depth_range_m, lens, size, planes)
        for plane in planes:
            plane.pinhole(lens, size).check()
    return rig


def focal_document(rig: FocalRig) -> dict[str, object]:
    """What ``focal_rig`` reads back."""
    lens, planes = rig.lens, []
    for plane in rig.planes:
        entry: dict[str, object] = {"name": plane.name, "focus_distance": plane.focus_m}
        if not rig.swept:
            entry |= {"topic": plane.topic, "transmission": plane.transmission} | (
                plane.source.entry if plane.source else {}
            )
        fitted = {"scale": plane.scale, "offset": any(plane.offset_px) and plane.offset_px, "gain": plane.gain}
        planes.append(entry | {key: value for key, value in fitted.items() if value})
    optics = {"focal_length": lens.focal_length_m, "f_number": lens.f_number, "pixel_pitch": lens.pixel_pitch_m}
    distortion = {} if lens.distortion == Distortion() else {"distortion": asdict(lens.distortion)}
    return {
        "size": rig.size,
        "lens": optics | {"aperture_shape": lens.aperture_shape} | distortion,
        **({"topic": rig.planes[0].topic} if rig.swept else {}),
        "planes": planes,
    }
