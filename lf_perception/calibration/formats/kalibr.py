"""Kalibr's camchains and EuRoC's sensor.yaml files. In both, T_a_b maps points from frame b into frame a."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lf_perception.calibration.formats.values import ImportOptions, build_camera, invert_pose, read_pose, read_size
from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.rig import Camera
from lf_perception.geometry.rig_fields import topic
from lf_perception.geometry.yaml_fields import Field

CAMERA_KEY = r"cam\d{1,3}"
_DISTORTION_MODELS = {
    **dict.fromkeys(("radtan", "radial-tangential", "none"), "plumb_bob"),
    **dict.fromkeys(("equidistant", "equi"), "equidistant"),
}


def _read_lens(camera: Field, coefficients_key: str) -> tuple[Pinhole, Distortion]:
    fields = camera.mapping(["camera_model", "intrinsics", "distortion_model", coefficients_key, "resolution"], None)
    projection, model = (fields[key].text().lower() for key in ("camera_model", "distortion_model"))
    if projection != "pinhole" or model not in _DISTORTION_MODELS:
        raise fields["camera_model"].error(
            f"{projection}-{model} is not supported. Calibrate as pinhole-radtan or pinhole-equi."
        )
    pinhole = Pinhole(read_size(fields["resolution"]), *fields["intrinsics"].numbers("fu, fv, pu, pv"))
    with fields["intrinsics"].blamed():
        pinhole.check()
    if model == "none":
        return pinhole, Distortion()
    if _DISTORTION_MODELS[model] == "equidistant":
        return pinhole, Distortion("equidistant", fields[coefficients_key].numbers("k1, k2, k3, k4"))
    return pinhole, Distortion("plumb_bob", (*fields[coefficients_key].numbers("k1, k2, r1, r2"), 0.0))


def _read_imu_from_camera(camera: Field) -> NDArray[np.float64]:
    fields = camera.mapping(optional=None)
    if "t_imu_cam" in fields:
        return read_pose(fields["t_imu_cam"])
    if "t_cam_imu" in fields:
        return invert_pose(read_pose(fields["t_cam_imu"]))
    raise camera.error("add T_cn_cnm1 to each camera after the first, or T_cam_imu or T_imu_cam to every camera.")


def _read_chain_poses(chain: Sequence[Field]) -> list[NDArray[np.float64]]:
    """Return a transform from each camera into a frame that they share."""
    links = [camera.mapping(optional=None).get("t_cn_cnm1") for camera in chain[1:]]
    if None in links:
        return [_read_imu_from_camera(camera) for camera in chain]
    poses = [np.eye(4)]
    for index, link in enumerate(filter(None, links), 1):
        if chain[index].name != f"cam{index}":
            raise link.error("a camera before this one is missing, and each camera's pose is from the one before.")
        poses.append(poses[-1] @ invert_pose(read_pose(link)))
    return poses


def import_camchain(documents: Sequence[Field], options: ImportOptions) -> list[Camera]:
    """Return the cameras of one camchain, in the first camera's frame."""
    if len(documents) > 1:
        raise InputError(f"{documents[0].path} holds a whole rig. Give it alone.")
    fields = documents[0].mapping(optional=None)
    names = sorted((key for key in fields if re.fullmatch(CAMERA_KEY, key)), key=lambda name: int(name[3:]))
    poses, cameras = _read_chain_poses([fields[name] for name in names]), []
    for name, pose in zip(names, poses, strict=True):
        camera = build_camera(name, invert_pose(poses[0]) @ pose, *_read_lens(fields[name], "distortion_coeffs"))
        rostopic = fields[name].mapping(optional=None).get("rostopic")
        cameras.append(replace(camera, topic=topic(rostopic)) if rostopic else camera)
    return cameras


def import_euroc(documents: Sequence[Field], options: ImportOptions) -> list[Camera]:
    """Return a camera for each sensor.yaml, named after its directory, in the first camera's frame."""
    body_from_cameras = [read_pose(document.mapping(["t_bs"], None)["t_bs"]) for document in documents]
    return [
        build_camera(
            document.path.absolute().parent.name if document.path.stem == "sensor" else document.path.stem,
            invert_pose(body_from_cameras[0]) @ body_from_camera,
            *_read_lens(document, "distortion_coefficients"),
        )
        for document, body_from_camera in zip(documents, body_from_cameras, strict=True)
    ]
