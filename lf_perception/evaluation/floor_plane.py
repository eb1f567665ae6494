"""Estimation of the floor in a camera's point cloud."""

import math

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.rotations import pose_matrix

_SAMPLE_COUNT, _HYPOTHESIS_COUNT = 1000, 200
_INLIER_DISTANCE_M, _MIN_INLIER_FRACTION = 0.03, 0.03
_MIN_UP_COSINE = math.cos(math.radians(45))
_BELOW_FLOOR_PENALTY = 5
"""The cost of a point below a hypothesis, in inliers. It keeps a table top from winning over the floor."""


def make_floor_pose(up: NDArray[np.float64], camera_height_m: float) -> NDArray[np.float64]:
    """Return floor_from_camera (4, 4): x right, y forward and z along the unit vector ``up``, from below the camera."""
    forward = np.cross(up, (1, 0, 0))
    forward /= np.linalg.norm(forward)
    return pose_matrix(np.array([np.cross(forward, up), forward, up]), (0, 0, camera_height_m))


def estimate_floor_pose(points_m: NDArray[np.float32]) -> NDArray[np.float64] | None:
    """Return floor_from_camera by seeded RANSAC on ``points_m`` (N, 3) in the optical frame, or None without a floor.

    The floor is below the camera, and its normal is within 45 degrees of the image's up direction.
    """
    if len(points_m) < 3:
        return None
    generator = np.random.default_rng(0)
    samples = points_m[generator.integers(len(points_m), size=_SAMPLE_COUNT)].astype(float)
    lowest_in_image = samples[np.argsort(samples[:, 1] / samples[:, 2])[-_SAMPLE_COUNT // 4 :]]
    first, second, third = generator.choice(lowest_in_image, (3, _HYPOTHESIS_COUNT))
    normals = np.cross(second - first, third - first)
    normals *= -np.sign(normals[:, 1:2]) / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    camera_heights_m = -(normals * first).sum(1)
    heights_m = normals @ samples.T + camera_heights_m[:, None]
    inliers = np.abs(heights_m) < _INLIER_DISTANCE_M
    scores = inliers.sum(1) - _BELOW_FLOOR_PENALTY * (heights_m < -3 * _INLIER_DISTANCE_M).sum(1)
    scores[(-normals[:, 1] < _MIN_UP_COSINE) | (camera_heights_m <= 0)] = 0
    if scores.max() < _MIN_INLIER_FRACTION * _SAMPLE_COUNT:
        return None
    floor_points = samples[inliers[scores.argmax()]]
    centroid = floor_points.mean(0)
    up = np.linalg.svd(floor_points - centroid, full_matrices=False)[2][2]
    up *= -np.sign(up[1])
    # A horizontal strip of a wall also has many inliers, but its fitted normal is the wall's.
    return make_floor_pose(up, float(-up @ centroid)) if -up[1] >= _MIN_UP_COSINE else None
