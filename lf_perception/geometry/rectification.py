"""Turning tilted, distorted cameras into identical ones that look straight out of one plane."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.geometry.rotations import matrix_from_quaternion, pose_matrix

CENTRE = "centre"
"""As a reference: the middle of the array, where there need be no camera."""
_MAX_OFF_PLANE_PX = 2.0
_MAX_OFF_PLANE_SHARE = 0.05
_MAX_TILT_DEG = 35.0
_GRID_STRIDE = 8


def _plane(centres: NDArray[np.float64], turns: NDArray[np.float64], lead: int) -> NDArray[np.float64]:
    """Rig from rectified. A row of cameras fixes only one slope; their mean direction gives the other."""

    def frame(z: NDArray[np.float64]) -> NDArray[np.float64]:
        z = z / np.linalg.norm(z)
        y = np.cross(z, turns[lead, :, 0])
        y /= np.linalg.norm(y)
        return np.stack([np.cross(y, z), y, z], 1)

    looking = frame(turns[:, :, 2].sum(0) + 1e-9 * turns[lead, :, 2])
    local = (centres - centres.mean(0)) @ looking
    slopes = np.linalg.lstsq(local[:, :2], local[:, 2], rcond=0.05)[0]
    return frame(looking @ [*-slopes, 1])


class Warp:
    """One camera's image, once it is shrunk to ``shrunk``, to its rectified view."""

    def __init__(
        self, camera: Camera, rectified_from_camera: NDArray[np.float64], output: Pinhole, interpolation: int
    ) -> None:
        assert camera.pinhole is not None
        width, height = self.shrunk = camera.pinhole.size
        # Shrinking by area first keeps the remap from aliasing. For a small step it would only blur.
        if min(output.fx / camera.pinhole.fx, output.fy / camera.pinhole.fy) <= 0.7:
            self.shrunk = (
                max(2, min(width, round(width * output.fx / camera.pinhole.fx))),
                max(2, min(height, round(height * output.fy / camera.pinhole.fy))),
            )
        self._make_grid = partial(camera.distortion.lookup, camera.pinhole.resized(self.shrunk))
        self._rectified_from_camera, self._output = rectified_from_camera, output
        self.lookup = partial(self._make_grid, rectified_from_camera, output)
        """Gives (H, W, 2): where each pixel of the view lies in the shrunk image."""
        lookup = self.lookup()
        self.seen = ((lookup > -0.51) & (lookup < np.subtract(self.shrunk, 0.49))).all(-1)
        unmoved = (
            self.shrunk == output.size and np.abs(lookup - np.mgrid[: output.size[0], : output.size[1]].T).max() < 0.01
        )
        self._interpolation = interpolation
        self._maps = None if unmoved else cv2.convertMaps(lookup[..., 0], lookup[..., 1], cv2.CV_16SC2)

    def remap(self, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """On the host."""
        if self._maps is None:
            return image
        view = cv2.remap(image, self._maps[0], self._maps[1], self._interpolation, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(view, np.uint8)

    def remap_through(self, image: NDArray[np.uint8], homography: NDArray[np.float64]) -> NDArray[np.uint8]:
        """Return ``view[homography @ pixel]`` for each pixel, with one interpolation of ``image``."""
        output, stride, (width, height) = self._output, _GRID_STRIDE, self._output.size
        rotation = np.linalg.solve(homography @ output.matrix, output.matrix) @ self._rectified_from_camera
        # The sampling grid is smooth, so it is computed at a stride and upsampled. The margin avoids extrapolation.
        coarse_size = width // stride + 3, height // stride + 3
        padded_size = coarse_size[0] * stride, coarse_size[1] * stride
        padded = replace(output, size=padded_size, cx=output.cx + stride, cy=output.cy + stride)
        coarse = self._make_grid(rotation, padded.resized(coarse_size))
        x, y = (cv2.resize(axis, padded_size)[stride:, stride:][:height, :width] for axis in cv2.split(coarse))
        # With floating-point maps, OpenCV's remap is over twice as fast on four channels as on three.
        rgba = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
        view = cv2.remap(rgba, x, y, self._interpolation, borderMode=cv2.BORDER_REPLICATE)
        return np.asarray(cv2.cvtColor(view, cv2.COLOR_RGBA2RGB), np.uint8)


class Rectifier:
    """The rectified rig. Its frame has its origin at the reference, and keeps that camera's field of view.

    ``reference`` is a camera's name, ``CENTRE``, or empty for the first camera. ``size`` is that of
    the rectified views, by default the reference camera's own.
    """

    def __init__(self, rig: Rig, reference: str = "", size: tuple[int, int] | None = None) -> None:
        self.rig, names = rig, [camera.name for camera in rig.cameras]
        if reference not in ("", CENTRE, *names):
            raise InputError(f"reference '{reference}' is not '{CENTRE}' or one of the cameras {', '.join(names)}.")
        if lacking := [camera.name for camera in rig.cameras if camera.pinhole is None]:
            raise InputError(
                f"The rig gives no intrinsics for {', '.join(lacking)}. Add size and intrinsics to the rig file."
            )
        lead = names.index(reference) if reference in names else rig.lead
        self.camera = lead if reference != CENTRE or reference in names else None
        """The index of the camera at the reference, if there is one."""
        centres = np.array([camera.position_m for camera in rig.cameras])
        turns = np.array([matrix_from_quaternion(camera.orientation) for camera in rig.cameras])
        self.rig_from_rectified = _plane(centres, turns, lead)
        self.origin_m = centres.mean(0) if self.camera is None else centres[lead]
        local = (centres - self.origin_m) @ self.rig_from_rectified
        self.positions_m = local[:, :2]
        turns = self.rig_from_rectified.T @ turns
        self._check_tilts(turns)
        self.rectified_from_camera = turns

        own = rig.cameras[lead].pinhole
        assert own is not None
        own, (x, y, z) = own.resized(size or own.size), turns[lead, :, 2]
        self.pinhole = replace(own, cx=float(own.cx - own.fx * x / z), cy=float(own.cy - own.fy * y / z))
        self.positions_px_m = self.positions_m * (self.pinhole.fx, self.pinhole.fy)
        """Positions times the focal length, for which disparity is inverse depth."""
        self.baseline_px_m = float(np.ptp(self.positions_px_m, axis=0).max())
        """The longest baseline's parallax at one metre."""
        self._corner_px, self._off_plane_m = float(np.hypot(*self.pinhole.size)) / 2, float(np.ptp(local[:, 2]))
        self._check_plane(local @ turns[:, :, 2].mean(0))
        # Bilinear reads blur, which a focal camera would take for defocus.
        interpolation = cv2.INTER_CUBIC if isinstance(rig, FocalRig) else cv2.INTER_LINEAR
        self.warps = [
            Warp(camera, turn, self.pinhole, interpolation) for camera, turn in zip(rig.cameras, turns, strict=True)
        ]
        self.seen = seen = np.array([warp.seen for warp in self.warps])
        """(K, H, W): where each view shows the scene, and not a repeated border."""
        self.valid = np.asarray(seen.all(0) if self.camera is None or isinstance(rig, FocalRig) else seen[lead])
        """(H, W): the same of the reference view."""

    @property
    def rig_from_reference(self) -> NDArray[np.float64]:
        """The 4x4 pose of the rectified reference view."""
        return pose_matrix(self.rig_from_rectified, self.origin_m)

    @property
    def nearest_flat_m(self) -> float:
        """The nearest depth at which the cameras still count as being in one plane."""
        return self._corner_px * self._off_plane_m / _MAX_OFF_PLANE_PX

    def _check_tilts(self, turns: NDArray[np.float64]) -> None:
        tilts = np.degrees(np.arccos(turns[:, 2, 2].clip(-1, 1)))
        if not tilts.max() <= _MAX_TILT_DEG:
            raise InputError(
                f"{self.rig.cameras[tilts.argmax()].name} looks {tilts.max():.0f} degrees away from the normal of the "
                f"cameras' plane, and the limit is {_MAX_TILT_DEG:.0f}. Positions are x right, y down, z forward; "
                "orientations are x, y, z, w."
            )

    def _check_plane(self, heights_m: NDArray[np.float64]) -> None:
        """A camera ahead of the others sees a larger picture, which the networks would take for parallax.

        ``heights_m`` (K,) are along the mean optical axis, as a user measures them. The fitted plane tilts towards a
        camera that is ahead, so the offset from it is smaller.
        """
        near_m, off_m, corner_px = self.rig.depth_range_m[0], self._off_plane_m, self._corner_px
        error_px = corner_px * off_m / near_m
        parallax_px = self.baseline_px_m / near_m
        allowed_px = min(_MAX_OFF_PLANE_PX, _MAX_OFF_PLANE_SHARE * parallax_px)
        if error_px <= allowed_px or off_m < 1e-9:
            return
        front, back = (self.rig.cameras[index].name for index in (heights_m.argmax(), heights_m.argmin()))
        remedy = "and check that positions are x right, y down, z forward"
        if error_px < _MAX_OFF_PLANE_SHARE * parallax_px:
            remedy = f"or start depth_range at {near_m * error_px / allowed_px + 0.005:.2f} m"
        raise InputError(
            f"The cameras are not in one plane: {front} is {np.ptp(heights_m) * 1000:.1f} mm ahead of {back}, "
            f"which leaves {off_m * 1000:.1f} mm across the best-fitting plane. At the nearest "
            f"depth of {near_m:g} m that moves the image's corners by {error_px:.1f} px, and the limit is "
            f"{allowed_px:.1f}. "
            f"Bring that offset under {allowed_px / corner_px * near_m * 1000:.1f} mm, {remedy}."
        )

    def from_raw(self, camera: int, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where raw ``pixels`` (N, 2) of a camera lie in its rectified view."""
        lens = self.rig.cameras[camera]
        assert lens.pinhole is not None
        return Distortion().project(
            self.pinhole, lens.distortion.rays(lens.pinhole, pixels) @ self.rectified_from_camera[camera].T
        )

    def to_raw(self, camera: int, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        """Undo ``from_raw``."""
        lens = self.rig.cameras[camera]
        assert lens.pinhole is not None
        return lens.distortion.project(
            lens.pinhole, Distortion().rays(self.pinhole, pixels) @ self.rectified_from_camera[camera]
        )

    def shrink(self, camera: int, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """One camera's image, at the size that its warp takes."""
        size, shrunk = (image.shape[1], image.shape[0]), self.warps[camera].shrunk
        self.rig.cameras[camera].check_size(size)
        return (
            image if size == shrunk else np.asarray(cv2.resize(image, shrunk, interpolation=cv2.INTER_AREA), np.uint8)
        )

    def rectify(self, camera: int, image: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """One camera's view (H, W, 3)."""
        return self.warps[camera].remap(self.shrink(camera, image))
