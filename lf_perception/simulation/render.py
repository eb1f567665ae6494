"""Pictures and exact depth of a scene, through any camera."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lf_perception.simulation import textures
from lf_perception.simulation.procedural.records import CARD_HALF_THICKNESS_M, MAX_MATERIALS, SCENE
from lf_perception.simulation.procedural.tracer import render_rays
from lf_perception.simulation.scene import Body, Light, Material, Scene, Shape

_GRAIN_TEXTURE, _SHADOW_TEXTURE = textures.CLOUDS, textures.CLOUDS + textures.KINDS
_FILTER_PX = 0.8
_FULL_LIGHT = 1.25


def pixel_centres(size: tuple[int, int]) -> NDArray[np.float64]:
    """Pixel coordinates (H + 2, W + 2, 2) of an image and of the ring of pixels around it."""
    return np.stack(np.meshgrid(np.arange(-1.0, size[0] + 1), np.arange(-1.0, size[1] + 1)), -1)


def pinhole_slopes(size: tuple[int, int], focal_px: float) -> NDArray[np.float64]:
    """Rays of a centred pinhole camera that looks along z, as ``Snapshot.view`` takes them."""
    return (pixel_centres(size) - (np.array(size) - 1) / 2) / focal_px


def encode_image(radiance: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Return linear ``radiance`` in 8 bits, with a gamma of 2. Values above 1 clip."""
    return np.asarray(cv2.convertScaleAbs(np.sqrt(radiance), alpha=255), np.uint8)


def _write_body(record: np.void, body: Body, time_s: float) -> None:
    half_size_m = np.array(body.half_size_m, float)
    if body.shape == Shape.CARD:
        half_size_m[2] = CARD_HALF_THICKNESS_M
    record["shape"], record["half_size_m"] = body.shape, half_size_m
    record["unit_from_camera"] = cv2.Rodrigues(np.array(body.rotation, float))[0].T / half_size_m[:, None]
    record["center_m"] = body.centre_m + np.multiply(body.swing_m, np.sin(2 * np.pi * body.swing_hz * time_s))


def _write_material(record: np.void, material: Material, texture_indices: tuple[int, ...]) -> None:
    record["color"], record["contrast"], record["saturation"] = material.colour, material.contrast, 1
    record["texture"], record["texture_direction"] = texture_indices.index(material.texture), (1, 0)
    record["grain_texture"], record["grain_contrast"] = texture_indices.index(_GRAIN_TEXTURE), material.detail / 2
    record["texels_per_m"], record["grain_texels_per_m"] = material.texels_per_m, 1.7 * material.texels_per_m
    record["gloss"], record["shininess"] = material.gloss, material.shininess


def _write_lighting(record: np.void, light: Light, texture_indices: tuple[int, ...]) -> None:
    record["sun_direction"] = np.divide(light.towards, np.linalg.norm(light.towards))
    record["ambient"], record["sun_color"] = light.ambient, _FULL_LIGHT - light.ambient
    record["shadow_mask"], record["shadow_texels_per_m"] = (
        texture_indices.index(_SHADOW_TEXTURE),
        light.dapple_texels_per_m,
    )
    record["shadow_strength"], record["shadow_sharpness"] = light.dapple, 14


class Snapshot:
    """A hand-written scene at one time, converted to the tracer's records."""

    def __init__(self, scene: Scene, time_s: float = 0.0) -> None:
        if len(scene.bodies) > MAX_MATERIALS:
            raise ValueError(f"A scene can have at most {MAX_MATERIALS} bodies, not {len(scene.bodies)}")
        indices = tuple(sorted({_GRAIN_TEXTURE, _SHADOW_TEXTURE, *(body.material.texture for body in scene.bodies)}))
        self._atlas, self._records = textures.build_atlas(indices), np.zeros(1, SCENE)
        record = self._records[0]
        record["body_count"], record["filter_px"] = len(scene.bodies), _FILTER_PX
        record["bodies"]["material"][: len(scene.bodies)] = range(len(scene.bodies))
        _write_lighting(record["lighting"], scene.light, indices)
        for index, body in enumerate(scene.bodies):
            _write_body(record["bodies"][index], body, time_s)
            _write_material(record["materials"][index], body.material, indices)

    def view(self, eye_m: ArrayLike, slopes: NDArray[np.float64]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """An RGB image (H, W, 3) and its depth along z from ``eye_m`` (H, W), infinite where empty.

        ``slopes`` (H + 2, W + 2, 2) holds x/z and y/z of the ray through each of ``pixel_centres``.
        """
        radiance, inverse_depth = render_rays(self._records, self._atlas, eye_m, slopes)
        with np.errstate(divide="ignore"):
            return encode_image(radiance), np.reciprocal(inverse_depth)
