"""A static ONNX graph as a sequence of torch calls that a CUDA graph can capture."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lf_perception.errors import BackendError
from lf_perception.inference.static_graph import get_attributes, load_static_graph
from lf_perception.inference.torch_operators import OPERATORS, Node


@dataclass(frozen=True)
class _Instruction:
    op_type: str
    node: Node
    input_names: list[str]
    output_names: list[str]
    released_names: list[str]
    """Tensors that no later instruction reads."""


class TorchProgram:
    """The ONNX file at ``path`` for fixed ``input_shapes``, with its constants on ``device``."""

    def __init__(self, path: Path, input_shapes: Mapping[str, tuple[int, ...]], device: torch.device) -> None:
        graph = load_static_graph(path, input_shapes)
        if unsupported := sorted({node.op_type for node in graph.nodes} - OPERATORS.keys()):
            raise BackendError(
                f"The backend cuda does not implement {', '.join(unsupported)}, used in {path}. Choose another backend."
            )
        self._path = path
        self._constants = {
            name: torch.from_numpy(np.array(value, order="C")).to(device) for name, value in graph.constants.items()
        }
        last_uses = {name: index for index, node in enumerate(graph.nodes) for name in (*node.input, *node.output)}
        released_names = defaultdict(list)
        for name in last_uses.keys() - {"", *graph.output_names}:
            released_names[last_uses[name]].append(name)
        self._instructions = []
        for node_index, node in enumerate(graph.nodes):
            constants = {
                index: graph.constants[name] for index, name in enumerate(node.input) if name in self._constants
            }
            output_names = [name for name in node.output if name]
            static_node = Node(get_attributes(node), constants, [graph.types[name] for name in output_names])
            self._instructions.append(
                _Instruction(node.op_type, static_node, list(node.input), output_names, released_names[node_index])
            )

    def run(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> None:
        """Enqueue the computation of ``outputs``, in place, from ``inputs``. The host never waits for the device."""
        tensors = {**self._constants, **inputs}
        for instruction in self._instructions:
            operands = [tensors[name] if name else None for name in instruction.input_names]
            try:
                results = OPERATORS[instruction.op_type](instruction.node, *operands)
            except NotImplementedError as error:
                raise BackendError(
                    f"The backend cuda cannot run {instruction.op_type} in {self._path}: {error}. "
                    "Choose another backend."
                ) from error
            tensors.update(
                zip(instruction.output_names, results if isinstance(results, tuple) else [results], strict=True)
            )
            for name in instruction.released_names:
                del tensors[name]
        for name, output in outputs.items():
            output.copy_(tensors[name])
