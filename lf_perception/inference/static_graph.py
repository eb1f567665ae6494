"""An ONNX graph specialized for one set of input shapes, with its constant subgraphs evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from lf_perception.errors import BackendError

_NEVER_FOLDED = {"AveragePool", "Conv", "ConvTranspose", "GridSample", "MaxPool", "Resize"}
"""ONNX's reference implementations of these loop over pixels in Python."""
_MAX_SHAPE_OPERAND_SIZE = 1024
"""Shape inference receives the values of constants with up to this many elements."""


@dataclass(frozen=True)
class TensorType:
    """The element type and the static shape of a tensor."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def to_onnx(self) -> onnx.TypeProto:
        """Return the equivalent protobuf message."""
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(self.dtype), self.shape)


@dataclass(frozen=True)
class StaticGraph:
    """Nodes in execution order. None of them computes a shape, and every tensor has an entry in ``types``."""

    nodes: list[onnx.NodeProto]
    constants: dict[str, NDArray[Any]]
    types: dict[str, TensorType]
    input_names: list[str]
    output_names: list[str]
    opset: int

    def to_onnx(self) -> onnx.ModelProto:
        """Return an ONNX model with static shapes, whose constants are initializers."""
        inputs, outputs = (
            [helper.make_value_info(name, self.types[name].to_onnx()) for name in names]
            for names in (self.input_names, self.output_names)
        )
        initializers = [numpy_helper.from_array(value, name) for name, value in self.constants.items()]
        graph = helper.make_graph(self.nodes, "static", inputs, outputs, initializers)
        return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", self.opset)])


def get_attributes(node: onnx.NodeProto) -> dict[str, Any]:
    """Return the attributes of ``node`` by name, with strings decoded."""
    values = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}


def _get_dtype(onnx_type: onnx.TypeProto) -> np.dtype[Any]:
    return helper.tensor_dtype_to_np_dtype(onnx_type.tensor_type.elem_type)


def _fold_node(
    node: onnx.NodeProto, constants: Mapping[str, NDArray[Any]], types: Mapping[str, TensorType], opset: int
) -> list[NDArray[Any]] | None:
    """Return the outputs of ``node``, or None if they depend on the values of the graph's inputs."""
    if node.op_type == "Shape":
        attributes = get_attributes(node)
        return [np.array(types[node.input[0]].shape[attributes.get("start") : attributes.get("end")], np.int64)]
    if node.op_type in _NEVER_FOLDED or any(name not in constants for name in node.input if name):
        return None
    operands = {name: constants[name] for name in node.input if name}
    # The evaluator ignores `opsets` for a bare node, so the node is wrapped in a graph.
    inputs, outputs = (
        [helper.make_empty_tensor_value_info(name) for name in names] for names in (operands, node.output)
    )
    evaluator = ReferenceEvaluator(helper.make_graph([node], "node", inputs, outputs), opsets={"": opset})
    return [np.asarray(value) for value in evaluator.run(None, operands)]


def _infer_output_types(
    node: onnx.NodeProto, constants: Mapping[str, NDArray[Any]], types: Mapping[str, TensorType], opset: int
) -> dict[str, TensorType]:
    input_types = {name: types[name].to_onnx() for name in node.input if name}
    input_values = {
        name: numpy_helper.from_array(constants[name])
        for name in node.input
        if name in constants and constants[name].size <= _MAX_SHAPE_OPERAND_SIZE
    }
    schema = onnx.defs.get_schema(node.op_type, opset, node.domain)
    inferred = shape_inference.infer_node_outputs(schema, node, input_types, input_values)
    output_types = {}
    for name in filter(None, node.output):
        tensor_type = inferred.get(name, onnx.TypeProto()).tensor_type
        if not (tensor_type.HasField("shape") and all(axis.HasField("dim_value") for axis in tensor_type.shape.dim)):
            raise ValueError(f"the shape of its output '{name}' depends on the values of the graph's inputs")
        shape = tuple(axis.dim_value for axis in tensor_type.shape.dim)
        output_types[name] = TensorType(_get_dtype(inferred[name]), shape)
    return output_types


def load_static_graph(path: Path, input_shapes: Mapping[str, tuple[int, ...]]) -> StaticGraph:
    """Read the ONNX file at ``path``, propagate ``input_shapes`` through it and fold its constants."""
    try:
        model = onnx.load(path)
    except DecodeError as error:
        raise BackendError(f"{path} is not an ONNX file ({error}). Export the model again.") from error
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    inputs = {each.name: TensorType(_get_dtype(each.type), input_shapes[each.name]) for each in model.graph.input}
    types = inputs | {name: TensorType(value.dtype, value.shape) for name, value in constants.items()}
    nodes = []
    for node in model.graph.node:
        try:
            if (values := _fold_node(node, constants, types, opset)) is None:
                types |= _infer_output_types(node, constants, types, opset)
                nodes.append(node)
                continue
        except (ValueError, RuntimeError, shape_inference.InferenceError, onnx.defs.SchemaError) as error:
            raise BackendError(
                f"The operator {node.op_type} in {path} cannot run with input shapes {dict(input_shapes)}: {error}"
            ) from error
        for name, value in zip(node.output, values, strict=True):
            constants[name], types[name] = value, TensorType(value.dtype, value.shape)

    output_names = [output.name for output in model.graph.output]
    required_names, required_nodes = set(output_names), []
    for node in reversed(nodes):  # A node whose only consumer was Shape is now dead code.
        if required_names.intersection(node.output):
            required_names.update(node.input)
            required_nodes.append(node)
    constants = {name: value for name, value in constants.items() if name in required_names}
    return StaticGraph(required_nodes[::-1], constants, types, list(inputs), output_names, opset)
