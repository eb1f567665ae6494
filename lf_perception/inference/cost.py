"""What a job costs, counted from its graphs."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lf_perception.inference.contract import Buffer, Call, Plan
from lf_perception.inference.cpu import CpuBackend
from lf_perception.inference.eight_bits import narrowable
from lf_perception.inference.runtime import openvino

_PRODUCTS = {"Convolution", "GroupConvolution", "MatMul"}
_READERS = _PRODUCTS | {"GridSample", "MaxPool", "AvgPool", "Interpolate", "Softmax", "TopK", "Gather"}
"""They read each value several times or out of order, so their inputs must lie in memory."""
_SECTOR_BYTES = 32
"""What a GPU fetches to read one value."""


def _flop(node: Any) -> int:
    first, weights, result = (list(port.get_shape()) for port in (*node.inputs(), node.output(0)))
    each = first[-1] if node.get_type_name() == "MatMul" else math.prod(weights) // result[1]
    return 2 * each * math.prod(result)


def _reads(node: Any) -> bool:
    """Picking one slice is exported as a gather too, but is no more than an address."""
    return node.get_type_name() in _READERS and (node.get_type_name() != "Gather" or bool(node.input(1).get_shape()))


def _moved_bytes(port: Any, fetched: Mapping[str, int]) -> int:
    users = [(user.get_node(), user.get_index()) for user in port.get_target_inputs()]
    size, source = math.prod(port.get_shape()) * port.get_element_type().size, port.get_node()
    read = [size if index else fetched.get(node.get_friendly_name(), size) for node, index in users if _reads(node)]
    while source.get_type_name() == "Reshape":
        source = source.input_value(0).get_node()
    stored = bool(read) or any(node.get_type_name() == "Result" for node, _ in users)
    return sum(read) + size * (stored and source.get_type_name() not in ("Parameter", "Constant"))


class CountingBackend(CpuBackend):
    """Its plans note their calls. Only if it is ``computing`` do they also run, which counting traffic needs."""

    def __init__(self, computing: bool) -> None:
        super().__init__()
        self._computing = computing
        self._calls: dict[str, list[Call]] = defaultdict(list)

    def plan(self, calls: Sequence[Call], uploads: Sequence[Buffer] = (), downloads: Sequence[Buffer] = ()) -> Plan:
        """See ``Backend``."""
        compute = super().plan(calls if self._computing else [])

        def run() -> None:
            compute()
            for call in calls:
                self._calls[call.key].append(call)

        return run

    def take_runs(self) -> list[list[Call]]:
        """The calls since the last time, by graph."""
        runs, self._calls = self._calls, defaultdict(list)
        return list(runs.values())

    def _reader(self, model: Any, ports: Sequence[Any]) -> Callable[[Call], list[NDArray[Any]]]:
        network = self.compiled(openvino.Model(list(ports), model.get_parameters()))
        return lambda call: list(network({name: buffer.host for name, buffer in call.inputs.items()}).values())

    def probe(self, like: Call) -> Callable[[Call], dict[str, NDArray[Any]]]:
        """What gives the tensors that the ``narrowable`` convolutions read, for any call with the same key."""
        model = self.shaped(like)
        if not (ports := {name: node.input_value(0) for name, node in narrowable(model)}):
            return lambda call: {}
        read = self._reader(model, list(ports.values()))
        return lambda call: dict(zip(ports, read(call), strict=True))

    def _fetched_bytes(self, model: Any, call: Call) -> dict[str, int]:
        """Of each flat table: the sectors that its reads touch, on the frame that the call's inputs now hold."""
        reads = [n for n in model.get_ops() if n.get_type_name() == "Gather" and len(n.input(0).get_shape()) == 1]
        reads = [node for node in reads if _reads(node) and node.input(0).get_shape()[0] > _SECTOR_BYTES]
        if not reads:
            return {}
        indices = self._reader(model, [node.input_value(1) for node in reads])(call)
        return {
            node.get_friendly_name(): _SECTOR_BYTES
            * int(np.count_nonzero(np.bincount(index.ravel() // (_SECTOR_BYTES // 4))))
            for node, index in zip(reads, indices, strict=True)
        }

    def flop(self, call: Call) -> int:
        """Two for each multiply-add of a convolution or matrix product. Other arithmetic is left out."""
        return sum(_flop(node) for node in self.shaped(call).get_ops() if node.get_type_name() in _PRODUCTS)

    def moved_bytes(self, call: Call) -> int:
        """With convolutions in fp16, and a compiler that fuses all that it can.

        Each tensor that one of ``_READERS`` takes is written once, and read once by each. Of a table that is read at
        computed places, only the sectors that are touched count.
        """
        model = self.shaped(replace(call, graph=call.graph.half or call.graph))
        fetched = self._fetched_bytes(model.clone(), call)
        return sum(_moved_bytes(port, fetched) for node in model.get_ops() for port in node.outputs())
