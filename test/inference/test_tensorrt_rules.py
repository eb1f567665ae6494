"""What TensorRT 10.3 needs of a model, checked on every graph that the pipelines plan. TensorRT for RTX is laxer."""

import numpy as np
import pytest

import lf_perception as lfp
from lf_perception.geometry.grids import STAR
from lf_perception.inference.cpu import CpuBackend
from lf_perception.inference.model_folder import open_model
from lf_perception.inference.tensorrt_compiler import serialize_static_model

from support.backend_comparison import SIZE, construct_with_backend
from support.scenes import FORMAT_1, FORMAT_2, POSITIONS, RANGE

onnx = pytest.importorskip("onnx")


class RecordingBackend(CpuBackend):
    """Records the input shapes of each graph, and computes nothing."""

    def __init__(self):
        super().__init__()
        self.shapes = {}

    def plan(self, calls, uploads=(), downloads=()):
        self.shapes |= {
            variant.graph.path: call.shapes for call in calls for variant in (call, call.to_half_precision())
        }
        return lambda: None


def find_violations(model):
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    initializers = {tensor.name for tensor in graph.initializer}
    types = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info, *graph.output)}
    uint8_names = {name for name, tensor_type in types.items() if tensor_type.elem_type == onnx.TensorProto.UINT8}
    violations = {
        "a dynamic dimension" for each in types.values() for axis in each.shape.dim if not axis.HasField("dim_value")
    }
    for node in graph.node:
        if node.op_type == "Shape":
            violations.add("Shape")
        if node.op_type != "Cast" and uint8_names.intersection(node.input):
            violations.add(f"{node.op_type} of uint8")
        if node.op_type in ("Conv", "ConvTranspose") and not initializers.issuperset(filter(None, node.input[1:])):
            violations.add("computed convolution weights")
    return violations


def assert_graphs_follow_the_rules(constructor, *arguments, **options):
    backend = RecordingBackend()
    construct_with_backend(backend, constructor, *arguments, **options)
    assert backend.shapes
    for path, shapes in backend.shapes.items():
        assert not find_violations(onnx.load_from_string(serialize_static_model(path, shapes))), path


@pytest.mark.parametrize(
    "preset",
    [open_model("fast").path, open_model("quality").path, "quality_multiview", "paper", FORMAT_1, FORMAT_2],
    ids=["fast", "quality", "quality_multiview", "paper", "format_1", "format_2"],
)
def test_array_graphs(preset):
    options = {"targets": [(0.05, 0.04)], "reference": (0.03, 0.03), "preset": preset, "steady": True}
    assert_graphs_follow_the_rules(lfp.ArrayReconstructor, POSITIONS, SIZE, RANGE, **options)


def test_epinet_graphs():
    assert_graphs_follow_the_rules(lfp.ArrayReconstructor, STAR, SIZE, (-2, 2), reference=np.zeros(2), preset="epinet")


@pytest.mark.parametrize("preset", ["fast", "quality", "paper"])
def test_focal_graphs(preset):
    assert_graphs_follow_the_rules(lfp.FocalReconstructor, [-1, 1], SIZE, (-2, 2), targets=[(2, -1)], preset=preset)


def test_rectification_graph():
    shapes = {"raw": (1, 60, 80, 3), "lookup": (1, 64, 96, 2)}
    model = onnx.load_from_string(serialize_static_model(open_model("fast").graphs["rectify"].path, shapes))
    assert not find_violations(model)


def test_the_rules_reject_a_stored_graph_that_has_not_been_folded():
    assert find_violations(onnx.load(FORMAT_1 / "depth.onnx")) >= {"a dynamic dimension", "Shape", "Shape of uint8"}
