"""A graph's fp16 twin. Convolutions and the features between them shrink; coordinates never do."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

_FOLLOWERS = {"Relu", "LeakyRelu", "Add", "Mul", "Sigmoid", "Resize", "DepthToSpace", "Slice", "Unsqueeze"}
"""Operators that stay in fp16 when all their data already is."""
_MIN_COMPRESSED_SIZE = 4096


def half_precision(model: onnx.ModelProto) -> onnx.ModelProto | None:
    """The twin, or None for a graph without convolutions. Inputs and outputs keep their types."""
    if not any(node.op_type == "Conv" for node in model.graph.node):
        return None
    twin = onnx.ModelProto()
    twin.CopyFrom(model)
    graph = twin.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes: list[onnx.NodeProto] = []
    half: set[str] = set()
    converted: set[str] = set()

    def convert(name: str, to_half: bool) -> str:
        if not name or (name in half) == to_half:
            return name
        result = f"{name}_{'fp16' if to_half else 'fp32'}"
        if result not in converted and name in weights:
            graph.initializer.append(
                numpy_helper.from_array(numpy_helper.to_array(weights[name]).astype(np.float16), result)
            )
        elif result not in converted:
            nodes.append(
                helper.make_node("Cast", [name], [result], to=TensorProto.FLOAT16 if to_half else TensorProto.FLOAT)
            )
        converted.add(result)
        return result

    exact = _exact_tensors(graph)
    for node in graph.node:
        data = len(node.input) if node.op_type in ("Conv", "Add", "Mul") else 1
        follows = node.op_type in _FOLLOWERS and half.issuperset(node.input[:data])
        shrinks = follows or (node.op_type == "Conv" and node.output[0] not in exact)
        node.input[:] = [convert(name, shrinks and index < data) for index, name in enumerate(node.input)]
        nodes.append(helper.make_node(node.op_type, node.input, node.output))
        nodes[-1].attribute.extend(node.attribute)
        if shrinks:
            half.update(node.output)

    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))
    return twin


def _exact_tensors(graph: onnx.GraphProto) -> set[str]:
    """What reaches a logarithm with no ReLU on the way: disparity, and faint contrast, whose square underflows."""
    needed = {node.input[0] for node in graph.node if node.op_type == "Log"}
    for node in reversed(graph.node):
        if node.op_type != "Relu" and needed.intersection(node.output):
            needed.update(node.input)
    return needed


def compress_initializers(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy that stores, as fp16 and a cast, each large fp32 kernel that fp16 holds exactly."""
    compressed = onnx.ModelProto()
    compressed.CopyFrom(model)
    for tensor in compressed.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) > 2:
            values = numpy_helper.to_array(tensor)
            if values.size >= _MIN_COMPRESSED_SIZE and np.array_equal(values.astype(np.float16), values):
                stored = f"{tensor.name}_stored"
                compressed.graph.node.insert(0, helper.make_node("Cast", [stored], [tensor.name], to=TensorProto.FLOAT))
                tensor.CopyFrom(numpy_helper.from_array(values.astype(np.float16), stored))
    return compressed
