"""Pinhole cameras on a moving rig before textured planes, rendered without the product's simulator."""

from functools import cache

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore

from support.bags import image_record

SIZE, FOCAL_PX = (320, 240), 250.0
PAIR, SQUARE = [(0.0, 0.0), (0.1, 0.0)], [(0.0, 0.0), (0.1, 0.0), (0.0, 0.08), (0.1, 0.08)]
PERIOD_S = 1 / 30


@cache
def make_texture(seed):
    rng = np.random.default_rng(seed)
    octaves = (cv2.resize(rng.normal(size=(n, n)), (512, 512), interpolation=cv2.INTER_CUBIC) for n in (16, 64, 200))
    return (125 + 28 * sum(octaves)).astype(np.float32)


def make_room(box_x_m=-0.6):
    """Return planes (depth_m, texture, (left, right, top, bottom)), far to near."""
    return [
        (4.0, make_texture(0), (-20, 20, -20, 20)),
        (2.5, make_texture(1), (0.2, 1.2, -0.6, 0.7)),
        (1.5, make_texture(2), (box_x_m, box_x_m + 0.5, -0.2, 0.5)),
    ]


def render_view(planes, position, yaw_deg=0.0):
    """Return the noise-free grey image and the depth of a camera at ``position`` (x, y) or (x, y, z)."""
    u, v = (np.mgrid[: SIZE[1], : SIZE[0]][::-1] - (np.reshape(SIZE, (2, 1, 1)) - 1) / 2) / FOCAL_PX
    cos, sin, (x_m, y_m, z_m) = np.cos(np.radians(yaw_deg)), np.sin(np.radians(yaw_deg)), (*position, 0)[:3]
    image, depth_m = np.zeros_like(u), np.zeros_like(u)
    for plane_m, texture, (left, right, top, bottom) in planes:
        z = (plane_m - z_m + sin * x_m) / (cos - sin * u)
        x, y = cos * x_m + z * (cos * u + sin), y_m + z * v
        texels = (np.float32(each * FOCAL_PX / plane_m % 511) for each in (x - left, y - top))
        is_hit = (x > left) & (x < right) & (y > top) & (y < bottom)
        image[is_hit], depth_m[is_hit] = cv2.remap(texture, *texels, cv2.INTER_LINEAR)[is_hit], z[is_hit]
    return cv2.GaussianBlur(image, (0, 0), 0.5), depth_m


def to_rgb(image, rng=None):
    """Quantize ``image``, with sensor noise if ``rng`` is given."""
    noisy = image + (rng.normal(0, 1.5, image.shape) if rng else 0)
    return np.dstack([np.rint(noisy).clip(0, 255).astype(np.uint8)] * 3)


def make_rig_document(positions, topic="image_raw"):
    lens = {"size": list(SIZE), "intrinsics": [FOCAL_PX, FOCAL_PX, (SIZE[0] - 1) / 2, (SIZE[1] - 1) / 2]}
    cameras = [
        lens | {"name": f"cam{index}", "topic": f"/cam{index}/{topic}", "position": [x, y, 0.0]}
        for index, (x, y) in enumerate(positions)
    ]
    return {"version": 1, "depth_range": [0.5, 10.0], "cameras": cameras}


def make_camera_info(k, d, r, p):
    """Return a sensor_msgs/CameraInfo as a bag gives it."""
    types, header = get_typestore(Stores.ROS2_HUMBLE).types, image_record(np.zeros((2, 2, 3), np.uint8), 10**9).header
    matrices = (np.array(values, float).ravel() for values in (d, k, r, p))
    roi = types["sensor_msgs/msg/RegionOfInterest"](0, 0, 0, 0, False)
    return types["sensor_msgs/msg/CameraInfo"](header, SIZE[1], SIZE[0], "plumb_bob", *matrices, 0, 0, roi)


def add_images(intake, images, times_s):
    """Add one image for each camera, and return the frame set that they complete."""
    for camera, (image, time_s) in enumerate(zip(images, times_s, strict=True)):
        frames = intake.add_image(camera, image_record(image, 10**10 + round(time_s * 1e9)))
    return frames


def score_depth(depth_m, truth_m):
    """Return the fractions of the pixels that are within 10% of ``truth_m``, and that are finite but not."""
    is_correct = np.abs(depth_m - truth_m) <= 0.1 * truth_m
    return is_correct.mean(), (np.isfinite(depth_m) & ~is_correct).mean()
