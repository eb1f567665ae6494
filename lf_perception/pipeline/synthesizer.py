"""Views of a frame from any list of places."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.selection import needed_sources
from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.pipeline.frame import MAX_BYTES, Frame, Sources

_TABLE_COPIES = 3
"""Making the sources' colours takes about this many times their size."""


@dataclass(frozen=True)
class _Group:
    """Targets that are rendered from the same sources."""

    sources: Sources
    prepare: Plan
    renders: dict[int, Plan]


def finished(rendering: tuple[NDArray[np.uint8], Iterator[None]]) -> NDArray[np.uint8]:
    """The views, once all their steps have run."""
    deque(rendering[1], 0)
    return rendering[0]


class Rendering(ABC):
    """What makes the views of a frame from fixed places."""

    def __init__(self, size: tuple[int, int], targets: NDArray[np.float64]) -> None:
        self._size, self.targets = size, targets

    @abstractmethod
    def _steps(self, views: NDArray[np.uint8]) -> Iterator[None]: ...

    def begin(self) -> tuple[NDArray[np.uint8], Iterator[None]]:
        """An array (T, H, W, 3) for the views, and the steps that fill it. More urgent work can run between them."""
        views = np.empty((len(self.targets), *self._size[::-1], 3), np.uint8)
        return views, self._steps(views)

    def render(self) -> NDArray[np.uint8]:
        """All views of the current frame."""
        return finished(self.begin())


class Synthesizer(Rendering):
    """Renders one view at a time into one buffer, so its memory does not grow with the number of targets.

    Synthesizers with the same ``reach``, the furthest that a source may be from its target, share engines.
    """

    def __init__(self, frame: Frame, targets: NDArray[np.float64], reach: float = 0.0) -> None:
        super().__init__(frame.size, targets)
        self._frame = frame
        members = defaultdict(list)
        for index, target in enumerate(targets):
            sources = frame.sources(target)
            members[sources].append(index)
            reach = max(reach, np.abs(frame.sight(sources, target)[0]).max())

        backend, (height, width), cell_px = frame.backend, frame.shape, frame.model.architecture["cell_px"]
        fractions = frame.model.architecture.get("fractions")
        shapes = {
            "colours": (fractions, fractions, height, width) if fractions else (3, 2 * height + 1, 2 * width + 1),
            "disparity": (1, height, width),
            "bounds": (2, height // cell_px, width // cell_px),
        }
        if (needed := _TABLE_COPIES * 4 * len(sources) * math.prod(shapes["colours"])) > MAX_BYTES:
            raise InputError(
                f"Views of {frame.size[0]}x{frame.size[1]} would need about {needed / 1e9:.0f} GB with this preset, "
                f"and the limit is {MAX_BYTES / 1e9:.0f}. Shrink the images, or choose the preset fast."
            )
        self._shared = {
            name: backend.allocate((len(sources), *shape), np.float32, transferred=False)
            for name, shape in shapes.items()
        }
        self._view = backend.allocate((1, height, width, 3), np.uint8)
        steps = frame.march(reach)
        self._groups = [self._group(sources, indices, steps) for sources, indices in sorted(members.items())]

    def _group(self, sources: Sources, indices: list[int], steps: Buffer) -> _Group:
        frame, backend = self._frame, self._frame.backend
        frame.solve(sources)
        call = Call(frame.model.graphs["sources"], frame.source_inputs(sources), self._shared)
        prepare = backend.plan([call], [frame.gains])
        renders = {}
        for index in indices:
            arms, prior = frame.sight(sources, self.targets[index])
            numbers: dict[str, NDArray[Any]] = {"offsets": arms.astype(np.float32), "prior": prior}
            if share := frame.model.architecture.get("pair_share"):
                used = needed_sources(prior, share)
                numbers = {name: values[used] for name, values in numbers.items()} | {"used": used}
            geometry = {name: backend.constant(values) for name, values in numbers.items()}
            inputs = {**self._shared, **geometry, "steps": steps, "edge": frame.edge}
            renders[index] = backend.plan(
                [Call(frame.model.graphs["render"], inputs, {"image": self._view})], downloads=[self._view]
            )
        return _Group(sources, prepare, renders)

    def _steps(self, views: NDArray[np.uint8]) -> Iterator[None]:
        frame, (width, height) = self._frame, self._frame.size
        frame.even_out(self._groups[0].sources[0])
        for group in self._groups:
            for source in group.sources:
                yield
                frame.solve([source])
            group.prepare()
            for index, render in group.renders.items():
                yield
                if (view := frame.photograph(self.targets[index])) is None:
                    render()
                    view = self._view.host[0, :height, :width]
                views[index] = view
