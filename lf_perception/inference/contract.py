"""What every backend offers: fixed buffers, and plans that run graphs over them.

All shapes and addresses are known before the first frame, so a GPU replays each plan as one CUDA
graph, and nothing is allocated or copied between the graphs of a plan.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from numpy.typing import DTypeLike, NDArray

from lf_perception.inference.model_folder import Graph

Plan = Callable[[], None]
"""Uploads, runs and downloads. It returns when the results are in host memory."""


@dataclass(frozen=True, eq=False)
class Buffer:
    """Memory on the device, and the host array that plans upload from and download to."""

    host: NDArray[Any]
    address: int
    owner: object = None
    """Keeps the device memory alive."""

    def part(self, index: int) -> "Buffer":
        """One slice along the first axis, which is kept."""
        return Buffer(self.host[index : index + 1], self.address + index * self.host.strides[0], self.owner)


@dataclass(frozen=True)
class Call:
    """One run of a graph, with a buffer for each of its tensors by name."""

    graph: Graph
    inputs: Mapping[str, Buffer]
    outputs: Mapping[str, Buffer]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each input."""
        return {name: buffer.host.shape for name, buffer in self.inputs.items()}

    @property
    def key(self) -> str:
        """Equal for calls that one compiled network can serve."""
        return f"{self.graph.sha256} {sorted(self.shapes.items())}"

    def to_half_precision(self) -> "Call":
        """Return the same call on the graph's fp16 variant, if it has one."""
        return replace(self, graph=self.graph.half or self.graph)


class Backend(Protocol):
    """Runs graphs. One thread at a time may use it."""

    name: str
    on_gpu: bool

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, transferred: bool = True) -> Buffer:
        """A buffer. One that is not ``transferred`` only passes results from graph to graph."""

    def constant(self, values: NDArray[Any]) -> Buffer:
        """A buffer that holds ``values`` on the device."""

    def plan(self, calls: Sequence[Call], uploads: Sequence[Buffer] = (), downloads: Sequence[Buffer] = ()) -> Plan:
        """Compile what is new. The inputs must hold a realistic frame, as the plan may be tried on it."""
