"""Where training's light fields come from, and the symmetries that multiply them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from lf_perception.imaging.light_field import LightField

T = TypeVar("T")
_POOL = 300
ALL_VIEWS = 289
"""Of a user's light field: up to 17x17."""


class Pool(Generic[T]):
    """A window that slides over endless seeded items, so that each is made once and used ``reuse`` times.

    Which item an example gets depends on its number alone, so a resumed run repeats exactly.
    """

    def __init__(self, make: Callable[[Generator, int], T], seed: Sequence[int], reuse: int, size: int = 0) -> None:
        self._size = size or _POOL
        self._item = lru_cache(2 * self._size)(lambda index: make(np.random.default_rng([*seed, index]), index))
        self._reuse = reuse

    def draw(self, rng: Generator, example: int) -> T:
        """An item for the example with this number."""
        return self._item(example // self._reuse + int(rng.integers(self._size)))


@dataclass(frozen=True)
class OwnFields:
    """The user's light fields. They supply half of the examples; simulation keeps confidence calibrated."""

    fields: tuple[LightField, ...] = ()
    disparity_range: tuple[float, float] = (-4.0, 4.0)

    def crop(self, rng: Generator, views: int, size: tuple[int, int]) -> LightField | None:
        """Up to ``views`` random views of a random patch, or None when it is simulation's turn."""
        if not self.fields or rng.random() < 0.5:
            return None
        field = self.fields[rng.integers(len(self.fields))]
        order = rng.permutation(len(field.views))
        if field.disparity is not None:  # Views with true disparity come first.
            order = order[np.argsort(np.isnan(field.disparity[order, ::8, ::8]).all((1, 2)), kind="stable")]
        top, left = rng.integers(0, np.subtract(field.views.shape[1:3], size[::-1]) + 1)
        patch = order[:views], slice(top, top + size[1]), slice(left, left + size[0])
        truth = None if field.disparity is None else field.disparity[patch]
        return LightField(field.views[patch], field.positions[order[:views]], truth)


def random_symmetry(field: LightField, rng: Generator) -> LightField:
    """The same light field mirrored, sometimes transposed, and with its colours swapped."""
    x, y = rng.choice([-1, 1], 2)
    views, positions = field.views[:, ::y, ::x][..., rng.permutation(3)], field.positions * (x, y)
    disparity = None if field.disparity is None else field.disparity[:, ::y, ::x]
    if rng.random() < 0.3:
        views, positions = views.swapaxes(1, 2), positions[:, ::-1]
        disparity = None if disparity is None else disparity.swapaxes(1, 2)
    return replace(field, views=views, positions=positions, disparity=disparity)


def grey(views: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """What monochrome cameras would give, in three equal channels."""
    return np.repeat(views[..., 1:2], 3, -1)


def tensor(array: NDArray[np.generic], device: torch.device) -> torch.Tensor:
    """Any array as float32 on the device."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(device).float()


def images(views: NDArray[np.uint8], device: torch.device) -> torch.Tensor:
    """(K, H, W, 3) bytes to (K, 3, H, W) from 0 to 1."""
    return tensor(views.transpose(0, 3, 1, 2), device) / 255
