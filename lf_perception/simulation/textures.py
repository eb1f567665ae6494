"""The textures of hand-written scenes. The demo's appearance and the tests' thresholds depend on them."""

from collections.abc import Callable
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from lf_perception.simulation.procedural.textures import TEXTURE_SIZE, Atlas, pack_mip_levels

SIZE = 256
COUNT = 96
GRIT = COUNT
"""One more texture: noise as fine as its texels, like sand, plaster or cloth."""

Texture = NDArray[np.float32]


def _clouds(rng: Generator) -> Texture:
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None], np.fft.rfftfreq(SIZE) * rng.uniform(1, 3))
    spectrum = np.fft.rfft2(rng.standard_normal((3, SIZE, SIZE)))
    noise = np.fft.irfft2(spectrum / (frequency + 0.008) ** rng.uniform(0.6, 1.9))
    noise = np.moveaxis(noise[:1] + 0.35 * noise, 0, -1)
    return (0.5 + 0.2 * (noise - noise.mean()) / noise.std()).astype(np.float32)


def _colour(rng: Generator) -> list[float]:
    return list(rng.random() * 0.6 + rng.random(3) * 0.4)


def _leaves(rng: Generator) -> Texture:
    """Overlapping shapes with power-law sizes, which share the statistics of photographs."""
    canvas = np.full((SIZE, SIZE, 3), 0.5, np.float32)
    corners = int(rng.choice([3, 4, 12]))
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    radii = np.minimum(rng.uniform(1.5, 7) / np.sqrt(rng.random(700)), 60)
    for radius in radii:
        turned = angles + rng.uniform(0, 6)
        outline = np.stack([np.cos(turned), np.sin(turned)], 1) * radius * rng.uniform(0.5, 1.5, 2)
        cv2.fillConvexPoly(canvas, (outline + rng.random(2) * SIZE).astype(np.int32), _colour(rng))
    return 0.85 * canvas + 0.15 * _clouds(rng)


def _grain(rng: Generator) -> Texture:
    """Wood, marble and stripes."""
    phase = np.arange(SIZE)[:, None, None] * (2 * np.pi / SIZE) * rng.integers(3, 30)
    wobble = cv2.GaussianBlur(_clouds(rng), (0, 0), 3)[..., :1] * rng.uniform(0, 40)
    bands = np.tanh(np.sin(phase + wobble) * rng.uniform(0.5, 5))
    return (0.35 + 0.25 * bands + 0.3 * _clouds(rng)).astype(np.float32)


def _tiles(rng: Generator) -> Texture:
    """Bricks, tiles and grilles: repeats that invite false matches."""
    height, width = 2 ** rng.integers(3, 7, 2)
    shades = rng.normal(0.62, rng.uniform(0, 0.15), (SIZE // height, SIZE // width, 1))
    canvas = np.kron(shades, np.ones((height, width, 3)))
    joint = rng.integers(1, 4)
    canvas[np.arange(SIZE) % height < joint] = canvas[:, np.arange(SIZE) % width < joint] = 0.15
    odd = np.arange(SIZE) // height % 2 == 1
    canvas[odd] = np.roll(canvas[odd], rng.choice([0, width // 2]), 1)
    return (0.8 * canvas + 0.2 * _clouds(rng)).astype(np.float32)


def _marks(rng: Generator) -> Texture:
    """Print and scratches on a blank ground."""
    canvas = np.full((SIZE, SIZE, 3), rng.choice([60, 190]), np.uint8)
    for _ in range(rng.integers(3, 50)):
        x, y, x2, y2 = rng.integers(0, SIZE, 4).tolist()
        colour, weight = [255 * c for c in _colour(rng)], int(rng.integers(1, 3))
        if rng.random() < 0.4:
            cv2.line(canvas, (x, y), (x2, y2), colour, weight, cv2.LINE_AA)
        else:
            word = "".join(map(chr, rng.integers(48, 123, 8)))
            cv2.putText(canvas, word, (x - 40, y), 0, rng.uniform(0.3, 1.2), colour, weight, cv2.LINE_AA)
    return (canvas / 255).astype(np.float32)


def _grit(rng: Generator) -> Texture:
    return (0.35 + 0.3 * _clouds(rng) + rng.normal(0, 0.2, (SIZE, SIZE, 1))).astype(np.float32)


_PAINTERS: tuple[Callable[[Generator], Texture], ...] = (_clouds, _leaves, _grain, _tiles, _marks, _leaves)
CLOUDS, LEAVES, GRAIN, TILES, MARKS = range(5)
KINDS = len(_PAINTERS)


@cache
def draw_texture(index: int) -> Texture:
    """Return RGB (SIZE, SIZE, 3) from 0 to 1. Below ``COUNT``, texture ``index`` is of kind ``index % KINDS``."""
    draw = _grit if index == GRIT else _PAINTERS[index % KINDS]
    return draw(np.random.default_rng(index)).clip(0, 1)


@lru_cache(maxsize=8)
def build_atlas(indices: tuple[int, ...]) -> Atlas:
    """Return the tracer's atlas of the textures ``indices``. Alpha is the blurred green channel, for shadows."""
    rows = []
    for index in indices:
        rgb = np.tile(draw_texture(index), (TEXTURE_SIZE // SIZE, TEXTURE_SIZE // SIZE, 1))
        rows.append(pack_mip_levels(np.dstack([rgb, cv2.GaussianBlur(rgb[..., 1], (0, 0), 2)])))
    return np.stack(rows)
