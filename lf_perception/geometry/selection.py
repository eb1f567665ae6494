"""Which cameras to use for what. Each choice depends on positions alone, never on their order."""

import numpy as np
from numpy.typing import NDArray

from lf_perception.geometry.sweep import blend_prior

MAX_SOURCES = 4


def _by_position(positions: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.lexsort(positions.T)


def choose_partners(positions: NDArray[np.float64], camera: int, limit: int) -> list[int]:
    """Up to ``limit`` cameras to match with, spread widely so that what one misses another sees."""
    order = _by_position(positions)
    gaps = np.linalg.norm(positions[order] - positions[camera], axis=1)
    scale, partners = gaps.max(), []
    for _ in range(min(limit, len(positions) - 1)):
        partners.append(int(order[np.argmax(gaps / scale + 1e-9 * np.arange(len(order)))]))
        gaps = np.minimum(gaps, np.linalg.norm(positions[order] - positions[partners[-1]], axis=1))
    return partners


def choose_sources(positions: NDArray[np.float64], target: NDArray[np.float64]) -> tuple[int, ...]:
    """Up to four cameras to render ``target`` from: near it, and around it if possible."""
    order = _by_position(positions)
    if len(order) <= MAX_SOURCES:
        return tuple(order.tolist())
    best = np.argsort(-blend_prior(positions[order] - target).round(4), kind="stable")[:MAX_SOURCES]
    return tuple(order[np.sort(best)].tolist())


def needed_sources(prior: NDArray[np.float32], share: float) -> NDArray[np.int32]:
    """The two with the greatest log weights if together they have ``share`` of the weight, and else all."""
    pair = np.sort(np.argsort(-prior.round(4), kind="stable")[:2])
    return (pair if np.exp(prior[pair]).sum() >= share else np.arange(len(prior))).astype(np.int32)


def grid_positions(positions: NDArray[np.float64], columns: int, rows: int) -> NDArray[np.float64]:
    """A row-major grid (rows * columns, 2) that spans the cameras' bounding box."""
    x, y = (
        np.linspace(low, high, count) if count > 1 else np.array([(low + high) / 2])
        for low, high, count in zip(positions.min(0), positions.max(0), (columns, rows), strict=True)
    )
    return np.stack(np.meshgrid(x, y), -1).reshape(-1, 2)
