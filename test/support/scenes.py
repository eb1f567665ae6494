"""Scenes and rigs with known answers. Nothing in them is symmetric, as that would hide sign errors."""

import copy
from pathlib import Path

import cv2
import numpy as np
import yaml

from lf_perception.geometry.grids import STAR
from lf_perception.geometry.rig_file import load_rig
from lf_perception.simulation import textures
from lf_perception.simulation.render import Snapshot, pinhole_slopes
from lf_perception.simulation.scene import Body, Material, Scene, Shape

ROOT = Path(__file__).resolve().parents[2]
FORMAT_1 = ROOT / "test/support/model_format_1"
"""The preset fast of release 0.1.0."""
FORMAT_2 = ROOT / "test/support/model_format_2"
"""The last preset fast of model format 2."""
SIZE = (200, 150)
FOCAL_PX = 220.0
POSITIONS = np.array([[0.0, 0.0], [0.11, 0.01], [0.02, 0.08], [0.1, 0.09]])
RANGE = (FOCAL_PX / 8, FOCAL_PX / 0.7)

_RIG = {
    "version": 1,
    "name": "bench",
    "depth_range": [0.7, 8.0],
    "cameras": [
        {"size": [240, 180], "intrinsics": [260.0, 262.0, 121.0, 88.0], "position": [0.01, -0.02, 0.0]},
        {
            "size": [240, 180],
            "intrinsics": [250.0, 250.0, 117.0, 92.0],
            "distortion": {"model": "plumb_bob", "coefficients": [-0.15, 0.04, 0.001, -0.002, 0.0]},
            "position": [0.16, -0.01, 0.0],
            "orientation": [0.01, -0.02, 0.015, 0.9996],
        },
        {
            "size": [320, 240],
            "intrinsics": [330.0, 330.0, 162.0, 118.0],
            "distortion": {"model": "equidistant", "coefficients": [0.05, -0.02, 0.0, 0.0]},
            "position": [0.03, 0.09, 0.0],
            "orientation": [0.015, 0.01, -0.02, 0.9996],
        },
    ],
}


def rig_document(prefix=""):
    document = copy.deepcopy(_RIG)
    for index, camera in enumerate(document["cameras"]):
        camera.update(name=f"cam{index}", topic=f"{prefix}/cam{index}/image_raw")
    return document


def write_rig(folder, document=None):
    path = folder / "rig.yaml"
    path.write_text(yaml.safe_dump(document or rig_document(), default_flow_style=None))
    return path


def make_rig(folder, document=None):
    return load_rig(write_rig(folder, document))


def card(centre_m, half_m=50.0, texture=textures.LEAVES, **material):
    surface = {"colour": (0.8, 0.7, 0.6), "texels_per_m": 200 / centre_m[2], "contrast": 0.7, "detail": 0.3} | material
    return Body(Shape.CARD, centre_m, (half_m, half_m, 1e-3), Material(texture=texture, **surface))


def wall(distance_m):
    return Scene((card((0, 0, distance_m)),))


def steps():
    """Cards at 1 m and 2 m before a wall at 4 m."""
    return Scene((card((0, 0, 4)), card((0.4, 0.15, 2), 0.3, 7), card((-0.13, -0.05, 1), 0.14, 13)))


def photograph(scene, positions, size=SIZE, focal_px=FOCAL_PX):
    """Views (K, H, W, 3) and their disparity in pixels per metre."""
    seen = [Snapshot(scene).view((*at, 0), pinhole_slopes(size, focal_px)) for at in positions]
    return np.stack([image for image, _ in seen]), np.stack([focal_px / depth_m for _, depth_m in seen])


def six_cameras(size=(320, 240)):
    """A 2x3 rig with unequal pitches, distortion, and about a degree of tilt."""
    rng, cameras = np.random.default_rng(2), []
    for index, (x, y) in enumerate((x, y) for y in (0, 0.08) for x in (0, 0.05, 0.13)):
        turn = rng.normal(size=3) * (index > 0)
        turn *= np.radians(1) / 2 / (np.linalg.norm(turn) or 1)
        intrinsics = size[0] * (np.array([0.95, 0.95, 0.5, 0.375]) + rng.normal(0, 0.006, 4))
        lens = {"model": "plumb_bob", "coefficients": [rng.uniform(-0.2, -0.1), 0.05, 0.001, -0.001, 0.0]}
        camera = {"size": list(size), "intrinsics": intrinsics.tolist(), "distortion": lens, "position": [x, y, 0.0]}
        cameras.append(
            camera | {"name": f"cam{index}", "topic": f"cam{index}/image_raw", "orientation": [*turn.tolist(), 1.0]}
        )
    return {"version": 1, "name": "six", "depth_range": [0.7, 8.0], "cameras": cameras}


def focal_document(prefix="", focus=(1.5, 0.6), **changes):
    """A 25 mm lens at f/2, whose sensors pass 92% of the light."""
    planes = [
        {"topic": f"{prefix}/cam{i}/image_raw", "focus_distance": m, "transmission": 0.92} for i, m in enumerate(focus)
    ]
    lens = {"focal_length": 0.025, "f_number": 2.0, "pixel_pitch": 1e-5}
    return {
        "version": 1,
        "name": "stack",
        "depth_range": [0.4, 3.0],
        "size": [320, 240],
        "lens": lens,
        "planes": planes,
    } | changes


def sweep_document(prefix="", focus=(0.5, 0.8, 2.0)):
    planes = [{"focus_distance": metres} for metres in focus]
    return focal_document(topic=f"{prefix}/cam0/image_raw", planes=planes)


def disc(diameter_px):
    reach = int(diameter_px / 2) + 1
    fine = (np.arange((2 * reach + 1) * 8) + 0.5) / 8 - reach - 0.5
    lit = (np.hypot(fine, fine[:, None]) <= max(diameter_px / 2, 0.3)).reshape(2 * reach + 1, 8, -1, 8).mean((1, 3))
    return lit / lit.sum()


def poster(size=(320, 240), margin=60):
    """A texture with detail at every scale, and a margin for blur to draw on."""
    image = Snapshot(wall(2)).view((0, 0, 0), pinhole_slopes((size[0] + 2 * margin, size[1] + 2 * margin), FOCAL_PX))[0]
    return image.astype(np.float32)


def blurred(texture, blurs_px, zooms=None, gains=None, shifts=None, margin=60):
    """Planes of a flat target by plain convolution, which shares no code with the product's simulator."""
    planes, rng = [], np.random.default_rng(0)
    size = texture.shape[1] - 2 * margin, texture.shape[0] - 2 * margin
    for index, blur_px in enumerate(blurs_px):
        move = cv2.getRotationMatrix2D(
            ((texture.shape[1] - 1) / 2, (texture.shape[0] - 1) / 2), 0, zooms[index] if zooms else 1
        )
        move[:, 2] += np.subtract(shifts[index] if shifts else 0, margin)
        plane = cv2.warpAffine(cv2.filter2D(texture, -1, disc(abs(blur_px))), move, size, flags=cv2.INTER_LANCZOS4)
        planes.append(plane * (gains[index] if gains else 1) + rng.normal(0, 0.7, plane.shape))
    return np.rint(planes).clip(0, 255).astype(np.uint8)


def through_thin_lens(texture, distance_m, focus_m, **flaws):
    """``focal_document``'s camera, from the textbook's formulas: breathing, a disc and lost light."""
    sensors_m = [1 / (1 / 0.025 - 1 / metres) for metres in focus_m]
    blurs_px = [0.0125 * max(sensors_m) * (1 / distance_m - 1 / metres) / 1e-5 for metres in focus_m]
    ideal = {
        "zooms": [m / max(sensors_m) for m in sensors_m],
        "gains": [0.92 ** sorted(sensors_m).index(m) for m in sensors_m],
    }
    return blurred(texture, blurs_px, **ideal | flaws)


def star_document(step_m, size, prefix=""):
    """The 33 cameras that EPINet reads."""
    lens = {"size": list(size), "intrinsics": [FOCAL_PX, FOCAL_PX, (size[0] - 1) / 2, (size[1] - 1) / 2]}
    cameras = [
        lens | {"name": f"cam{index}", "topic": f"{prefix}/cam{index}/image_raw", "position": [x, y, 0.0]}
        for index, (x, y) in enumerate((STAR * step_m).tolist())
    ]
    return {"version": 1, "name": "star", "depth_range": [0.7, 8.0], "cameras": cameras}
