"""A rig file's cameras, looking at a simulated scene."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.camera import Distortion, Pinhole
from lf_perception.geometry.focal_rig import FocalRig
from lf_perception.geometry.optics import Aperture
from lf_perception.geometry.rectification import Rectifier
from lf_perception.geometry.rig import Camera, Rig
from lf_perception.geometry.rotations import pose_matrix
from lf_perception.imaging.light_field import LightField
from lf_perception.simulation.flaws import Flaws
from lf_perception.simulation.render import Snapshot, pixel_centres
from lf_perception.simulation.scene import Scene
from lf_perception.simulation.stacks import shift_and_add

Floats = NDArray[np.float64]
_STILL = np.eye(4)
_APERTURE_CELLS = 5
_GAMMA = 2.2


def _rays(pinhole: Pinhole) -> Floats:
    return Distortion().rays(pinhole, pixel_centres(pinhole.size))


def look(snapshot: Snapshot, scene_from_camera: Floats, rays: Floats) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The image and the depth along the camera's own axis. ``rays`` are those of ``pixel_centres``, with z = 1."""
    turned = rays @ scene_from_camera[:3, :3].T
    image, depth_m = snapshot.view(scene_from_camera[:3, 3], turned[..., :2] / turned[..., 2:])
    return image, np.asarray(depth_m / turned[1:-1, 1:-1, 2], np.float32)


class SimulatedRig:
    """``mismatch`` and ``noise`` are as in ``Flaws.random``; each camera keeps its flaws from frame to frame.

    A ``pose`` is 4x4, scene from rig.
    """

    def __init__(self, rig: Rig, scene: Scene, mismatch: float = 0.1, noise: float = 0.004, seed: int = 0) -> None:
        self._rig, self._scene, self._rng = rig, scene, np.random.default_rng(seed)
        self._flaws = [Flaws.random(self._rng, mismatch, noise) for _ in rig.cameras]
        self._pinholes = []
        for camera in rig.cameras:
            if camera.pinhole is None:
                raise InputError(
                    f"The rig gives no intrinsics for {camera.name}, and a simulated camera needs them. "
                    "Add size and intrinsics."
                )
            self._pinholes.append(camera.pinhole)
        self._rays: dict[Camera, Floats] = {}

    def _view(self, snapshot: Snapshot, pose: Floats, camera: Camera, pinhole: Pinhole) -> NDArray[np.uint8]:
        if camera not in self._rays:
            self._rays[camera] = camera.distortion.rays(pinhole, pixel_centres(pinhole.size))
        return look(snapshot, pose @ camera.rig_from_camera, self._rays[camera])[0]

    def _planes(self, snapshot: Snapshot, pose: Floats, rig: FocalRig) -> list[NDArray[np.uint8]]:
        """Added up on a canvas with the lead plane's magnification, then each brought to its own."""
        lead, focus = self._pinholes[rig.lead], 1 / np.array([plane.focus_m for plane in rig.planes])
        aperture, width = Aperture.sampled(rig.lens.aperture_shape, _APERTURE_CELLS), rig.lens.aperture_m * lead.fx
        wider = max(lead.fx / own.fx * max(*own.size, 2 * own.cx, 2 * own.cy) for own in self._pinholes) - max(
            lead.size
        )
        margin, middle = int(max(wider, 0) / 2 + width * np.ptp(focus) / 4 + 6), (focus.min() + focus.max()) / 2
        size = lead.size[0] + 2 * margin, lead.size[1] + 2 * margin
        canvas = replace(lead, size=size, cx=lead.cx + margin, cy=lead.cy + margin)
        rays, places_m = _rays(canvas), np.pad(aperture.points * rig.lens.aperture_m, ((0, 0), (0, 1)))
        with ThreadPoolExecutor() as pool:
            seen = pool.map(lambda at: look(snapshot, pose @ pose_matrix(np.eye(3), at), rays - at * middle), places_m)
            views, depths_m = map(np.array, zip(*seen, strict=True))
        field = LightField(views, aperture.points * width, (1 / depths_m - middle).astype(np.float32))
        planes = shift_and_add(field, (focus - middle).tolist(), aperture.shares, aperture.cell * width, _GAMMA)
        images = []
        for plane, own, brightness in zip(planes, self._pinholes, rig.brightness, strict=True):
            move = (canvas.matrix @ np.linalg.inv(own.matrix))[:2]
            image = cv2.warpAffine(plane, move, own.size, flags=cv2.INTER_LANCZOS4 | cv2.WARP_INVERSE_MAP)
            if rig.lens.distortion != Distortion():
                ideal = rig.lens.distortion.rays(own, pixel_centres(own.size)) @ canvas.matrix[:2].T
                image = cv2.remap(plane, ideal.astype(np.float32), None, cv2.INTER_LANCZOS4)
            images.append(np.asarray(cv2.convertScaleAbs(image, alpha=brightness), np.uint8))
        return images

    def capture(self, time_s: float = 0.0, pose: Floats = _STILL) -> list[NDArray[np.uint8]]:
        """Each camera's or plane's raw RGB image."""
        snapshot, rig = Snapshot(self._scene, time_s), self._rig
        if isinstance(rig, FocalRig):
            images = self._planes(snapshot, pose, rig)
        else:
            images = [self._view(snapshot, pose, *each) for each in zip(rig.cameras, self._pinholes, strict=True)]
        return [flaws.apply(image, self._rng) for image, flaws in zip(images, self._flaws, strict=True)]

    def depth_from(self, pinhole: Pinhole, scene_from_camera: Floats, time_s: float = 0.0) -> NDArray[np.float32]:
        """What a perfect depth sensor there would measure: metres (H, W) along its axis."""
        return look(Snapshot(self._scene, time_s), scene_from_camera, _rays(pinhole))[1]

    def true_depth(self, rectifier: Rectifier, time_s: float = 0.0, pose: Floats = _STILL) -> NDArray[np.float32]:
        """What a perfect pipeline would publish."""
        return self.depth_from(rectifier.pinhole, pose @ rectifier.rig_from_reference, time_s)
