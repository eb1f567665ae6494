"""A procedural RGBA texture atlas with mip levels. RGB is a pattern and alpha is a mask."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lf_perception.simulation.procedural.records import Mask

Image = NDArray[Any]
Atlas = NDArray[np.int32]
"""(texture_count, TEXELS_PER_TEXTURE) RGBA8. The mip level of width n starts at index ``n * n // 3``."""

TEXTURE_SIZE = 512
MIP_LEVEL_COUNT = 8
TEXELS_PER_TEXTURE = 4 * TEXTURE_SIZE**2 // 3
GENERATOR_COUNT = 8
"""Textures whose index is a multiple of this are fine grain."""

_INDICES = np.arange(TEXTURE_SIZE)


def _make_noise(rng: Generator, exponent: float, cutoff: float = 0.004, stretch: float = 1.0) -> Image:
    """Return tileable 1/f^exponent noise (size, size, 1) with zero mean and unit variance."""
    frequency = np.hypot(np.fft.fftfreq(TEXTURE_SIZE)[:, None], np.fft.rfftfreq(TEXTURE_SIZE) * stretch)
    spectrum = rng.standard_normal((*frequency.shape, 2), np.float32).view(np.complex64)[..., 0]
    noise = np.fft.irfft2(spectrum * (frequency + cutoff).astype(np.float32) ** np.float32(-exponent))
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)[..., None]


def _make_color_noise(rng: Generator, exponent: float, stretch: float = 1.0) -> Image:
    luma, red, blue = (_make_noise(rng, exponent, stretch=stretch) for _ in range(3))
    return np.dstack([luma + 0.35 * red, luma, luma + 0.35 * blue])


def _sample_colors(rng: Generator, count: int) -> list[list[float]]:
    return (255 * (0.65 * rng.random((count, 1)) + 0.35 * rng.random((count, 3)))).tolist()


def _draw_grain(rng: Generator) -> Image:
    return 0.5 + 0.18 * _make_color_noise(rng, rng.uniform(0.2, 1.3))


def _draw_clouds(rng: Generator) -> Image:
    noise = _make_color_noise(rng, rng.uniform(0.9, 2.0), rng.uniform(2, 12) if rng.random() < 0.33 else 1)
    return 0.5 + 0.35 * np.tanh(noise * rng.uniform(0.5, 3))


def _draw_dead_leaves(rng: Generator) -> Image:
    """Draw overlapping polygons with power-law sizes, which have the statistics of photographs."""
    count, corner_count = int(rng.choice([200, 900, 2500])), rng.choice([3, 4, 4, 14])
    angles = np.linspace(0, 2 * np.pi, corner_count, endpoint=False) + np.pi / 4
    radii = np.minimum(rng.uniform(2, 14) / np.sqrt(1 - rng.random((count, 1))), 150)
    half_width, half_height = radii * np.exp(rng.normal(0, rng.choice([0.3, 0.9]), (2, count, 1)).clip(-2, 1))
    outlines = half_width * np.cos(angles) + 1j * half_height * np.sin(angles)
    outlines *= np.exp(1j * rng.uniform(0, rng.choice([0, 6, 6]), (count, 1)))
    corners = np.stack([outlines.real, outlines.imag], -1) + rng.uniform(0, TEXTURE_SIZE, (count, 1, 2))
    canvas: Image = np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), 128, np.uint8)
    for polygon, color in zip((16 * corners).astype(np.int32), _sample_colors(rng, count), strict=True):
        cv2.fillConvexPoly(canvas, polygon, color, cv2.LINE_AA, shift=4)
    if rng.random() < 0.5:
        displacement = np.dstack([_make_noise(rng, 2.3), _make_noise(rng, 2.3)]) * rng.uniform(2, 18)
        x, y = np.moveaxis(np.dstack(np.meshgrid(_INDICES, _INDICES)) + displacement, -1, 0).astype(np.float32)
        canvas = cv2.remap(canvas, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return canvas.astype(np.float32) / 255 + rng.uniform(0, 0.1) * _make_noise(rng, rng.uniform(0.8, 1.7))


def _draw_stripes(rng: Generator) -> Image:
    phase = _INDICES[:, None, None] * (2 * np.pi / TEXTURE_SIZE) * rng.integers(3, 60)
    phase = phase + _make_noise(rng, 2.2) * rng.choice([0, rng.uniform(0, 6)])
    bands = np.tanh(np.sin(phase) * rng.uniform(0.5, 6))
    return 0.5 + 0.25 * bands + rng.uniform(0.01, 0.1) * _make_noise(rng, 1.0, stretch=rng.uniform(1, 8))


def _draw_tiles(rng: Generator) -> Image:
    height, width = 2 ** rng.integers(4, 8, 2)
    rows = _INDICES // height
    if rng.random() < 0.2:
        return 0.1 + 0.8 * ((rows[:, None] + rows) % 2)[..., None] + 0.01 * _make_noise(rng, 1.0)
    levels = rng.normal(0.6, rng.uniform(0, 0.15), (TEXTURE_SIZE // height, TEXTURE_SIZE // width))
    canvas = levels[rows][:, _INDICES // width]
    joint_px = rng.choice([rng.integers(1, 4), min(height, width) // 3])
    canvas[_INDICES % height < joint_px] = canvas[:, _INDICES % width < joint_px] = rng.choice([0.15, 0.9])
    canvas[rows % 2 == 1] = np.roll(canvas[rows % 2 == 1], rng.choice([0, width // 2]), 1)
    return canvas[..., None] + rng.uniform(0.005, 0.08) * _make_noise(rng, 1.0)


def _draw_print(rng: Generator) -> Image:
    canvas = np.full((TEXTURE_SIZE, TEXTURE_SIZE, 3), rng.choice([50, 128, 200]), np.uint8)
    for color in _sample_colors(rng, int(np.exp(rng.uniform(1.5, 5)))):
        x, y, end_x, end_y = rng.integers(0, TEXTURE_SIZE, 4).tolist()
        kind, thickness = rng.random(), int(rng.integers(1, 4))
        if kind < 0.25:
            cv2.line(canvas, (x, y), (end_x, end_y), color, thickness, cv2.LINE_AA)
        elif kind < 0.4:
            cv2.rectangle(canvas, (x, y), (x + end_x // 4, y + end_y // 4), color, int(rng.choice([-1, thickness])))
        else:
            text = "".join(map(chr, rng.integers(48, 123, 10)))
            font_scale = rng.uniform(0.4, 1.8)
            cv2.putText(canvas, text, (x - 60, y), cv2.FONT_HERSHEY_SIMPLEX, font_scale, color, thickness, cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def _draw_repeated_motif(rng: Generator) -> Image:
    period = int(2 ** rng.integers(4, 8))
    motif = cv2.resize(_draw_dead_leaves(rng)[:128, :128], (period, period), interpolation=cv2.INTER_AREA)
    return np.tile(motif, (TEXTURE_SIZE // period, TEXTURE_SIZE // period, 1))


def _draw_mask(rng: Generator, kind: Mask) -> Image:
    """Return a mask (size, size) with nearly uniform values, so that a threshold is the transparent fraction."""
    if kind in (Mask.MESH, Mask.BARS):
        ridges = np.abs((_INDICES + 0.5) / rng.choice([32, 64]) % 1 * 2 - 1)
        return np.maximum.outer(ridges * (kind == Mask.MESH), ridges)
    exponent, cutoff = (rng.uniform(2.2, 3.5), 0.012) if kind == Mask.BLOBS else (rng.uniform(1.8, 3), 0.05)
    return 0.5 + 0.5 * np.tanh(0.85 * _make_noise(rng, exponent, cutoff)[..., 0])


_GENERATORS = (
    _draw_grain,
    _draw_dead_leaves,
    _draw_clouds,
    _draw_tiles,
    _draw_print,
    _draw_dead_leaves,
    _draw_stripes,
    _draw_repeated_motif,
)


def pack_mip_levels(rgba: Image) -> NDArray[np.int32]:
    """Return one row of an atlas for an image (size, size, 4) with values from 0 to 1."""
    texels = np.zeros((TEXELS_PER_TEXTURE, 4), np.uint8)
    level = rgba.clip(0, 1)
    for _ in range(MIP_LEVEL_COUNT):
        area = len(level) ** 2
        texels[area // 3 : area // 3 + area] = level.reshape(-1, 4) * 255 + 0.5
        level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return texels.view(np.int32)[:, 0]


@lru_cache(maxsize=1)
def build_atlas(texture_count: int) -> Atlas:
    """Return the first ``texture_count`` textures. Each depends only on its index."""
    if texture_count <= 0 or texture_count % GENERATOR_COUNT:
        raise ValueError(f"texture_count must be a positive multiple of {GENERATOR_COUNT}, not {texture_count}")
    atlas = np.empty((texture_count, TEXELS_PER_TEXTURE), np.int32)

    def draw_texture(index: int) -> None:
        rng = np.random.default_rng(index)
        draw_pattern = _draw_dead_leaves if index % 16 == 15 else _GENERATORS[index % GENERATOR_COUNT]
        rgba = np.empty((TEXTURE_SIZE, TEXTURE_SIZE, 4), np.float32)
        rgba[..., :3], rgba[..., 3] = draw_pattern(rng), _draw_mask(rng, Mask(index % len(Mask)))
        atlas[index] = pack_mip_levels(rgba)

    with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as executor:
        list(executor.map(draw_texture, range(texture_count)))
    return atlas
