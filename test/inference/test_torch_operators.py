"""Each torch operator against ONNX's reference implementation, and under the rules of CUDA graph capture."""

import numpy as np
import pytest

from lf_perception.errors import BackendError

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
from onnx import helper, numpy_helper  # noqa: E402
from onnx.reference import ReferenceEvaluator  # noqa: E402

from lf_perception.inference.torch_operators import OPERATORS, get_torch_dtype  # noqa: E402
from lf_perception.inference.torch_program import TorchProgram  # noqa: E402

RNG = np.random.default_rng(0)


def make_floats(*shape):
    return RNG.uniform(-2, 2, shape).astype(np.float32)


IMAGE, OTHER_IMAGE, VOLUME = make_floats(2, 4, 4, 6), make_floats(2, 1, 4, 6), make_floats(1, 2, 3, 4, 5)
INTEGERS, DIVISORS = np.array([7, -7, 7, -7], np.int32), np.array([2, 2, -2, -2], np.int32)
UNARY = "Abs Ceil Cos Erf Exp Flatten Floor Identity IsNaN Neg Reciprocal Relu Round Sigmoid Sign Sin Softplus Tanh"
BINARY = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Sub"
REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"
# (operator, operands, attributes). An array is a graph input, a list or a float a constant, and None is omitted.
CASES = [
    *((name, [IMAGE], {}) for name in UNARY.split()),
    *((name, [np.abs(IMAGE)], {}) for name in ("Log", "Sqrt")),
    *((name, pair, {}) for name in BINARY.split() for pair in ([IMAGE, OTHER_IMAGE], [IMAGE, 0.5], [0.5, IMAGE])),
    *((name, [IMAGE, [1, -1]], {"keepdims": keep}) for name in REDUCTIONS.split() for keep in (0, 1)),
    *((name, [IMAGE > 0, OTHER_IMAGE > 0], {}) for name in ("And", "Or")),
    *((name, [IMAGE], {"axis": 1, "keepdims": 0}) for name in ("ArgMax", "ArgMin")),
    *((name, [INTEGERS, DIVISORS], {}) for name in ("Div", "Mod")),
    *(
        ("AveragePool", [IMAGE], {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": include})
        for include in (0, 1)
    ),
    ("Cast", [np.abs(IMAGE) * 100], {"to": onnx.TensorProto.UINT8}),
    ("CastLike", [INTEGERS, IMAGE], {}),
    ("Clip", [IMAGE, None, 0.5], {}),
    ("Clip", [IMAGE, -0.5, np.array(1, np.float32)], {}),
    ("Concat", [IMAGE, OTHER_IMAGE], {"axis": -3}),
    ("Conv", [IMAGE, make_floats(6, 2, 3, 3), make_floats(6)], {"group": 2, "pads": [2, 1, 2, 1], "dilations": [2, 1]}),
    ("Conv", [VOLUME, make_floats(3, 2, 3, 3, 3)], {"pads": [1] * 6, "strides": [1, 2, 2]}),
    ("ConvTranspose", [IMAGE, make_floats(4, 2, 3, 3)], {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 0]}),
    *(("DepthToSpace", [make_floats(1, 8, 2, 3)], {"blocksize": 2, "mode": mode}) for mode in ("DCR", "CRD")),
    ("Expand", [OTHER_IMAGE, [3, 1, 1]], {}),
    ("Gather", [IMAGE, np.array([[0, -1], [5, 2]], np.int32)], {"axis": -1}),
    ("Gather", [IMAGE, np.array(-2)], {"axis": 1}),
    ("GatherElements", [IMAGE, RNG.integers(0, 4, (2, 3, 4, 6))], {"axis": 1}),
    ("GatherND", [IMAGE, np.array([[[1, -1]], [[0, 2]]])], {}),
    ("GatherND", [IMAGE, np.array([1, 2])], {}),
    ("Gemm", [make_floats(2, 3), make_floats(4, 3), make_floats(4)], {"transB": 1}),
    ("GridSample", [IMAGE, make_floats(2, 3, 2, 2)], {"mode": "nearest", "padding_mode": "border"}),
    ("GridSample", [IMAGE, make_floats(2, 3, 2, 2) / 2], {"mode": "bilinear", "align_corners": 1}),
    ("LeakyRelu", [IMAGE], {"alpha": 0.1}),
    ("MatMul", [IMAGE, make_floats(6, 3)], {}),
    ("MaxPool", [IMAGE], {"kernel_shape": [1, 3], "pads": [0, 1, 0, 1], "strides": [2, 2]}),
    ("Not", [IMAGE > 0], {}),
    *(("Pad", [IMAGE, [0, 1, 2, 0, 0, 0, 1, 3]], {"mode": mode}) for mode in ("constant", "edge", "reflect")),
    ("Pad", [IMAGE, [1, 2], 0.5, [-1]], {}),
    ("Pow", [IMAGE, 2.0], {}),
    ("ReduceSum", [INTEGERS], {"keepdims": 0}),
    ("Reshape", [IMAGE, [0, -1, 3]], {}),
    *(
        ("Resize", [OTHER_IMAGE, None, *size], {"mode": mode, "coordinate_transformation_mode": coordinates} | extra)
        for size in ([[1.0, 1.0, 2.0, 2.0]], [None, [2, 1, 8, 3]])
        for mode, coordinates, extra in (
            ("nearest", "asymmetric", {"nearest_mode": "floor"}),
            ("linear", "half_pixel", {}),
            ("linear", "align_corners", {}),
            ("cubic", "half_pixel", {}),
        )
    ),
    ("ScatterND", [IMAGE, np.array([[1, 3], [0, 2]]), make_floats(2, 4, 6)], {}),
    ("Slice", [IMAGE, [1, -2], [2**63 - 1, -(2**63)], [1, -1], [2, -2]], {}),
    ("Softmax", [IMAGE], {"axis": 1}),
    ("SpaceToDepth", [IMAGE], {"blocksize": 2}),
    ("Split", [IMAGE, [1, 3]], {"axis": 1}),
    ("Split", [VOLUME], {"axis": -1, "num_outputs": 2}),
    ("Squeeze", [OTHER_IMAGE, [1]], {}),
    ("Tile", [IMAGE, [1, 2, 1, 3]], {}),
    ("Transpose", [IMAGE], {"perm": [0, 2, 3, 1]}),
    ("Unsqueeze", [IMAGE, [0, -1]], {}),
    ("Where", [OTHER_IMAGE > 0, IMAGE, 0.5], {}),
]


def write_model(path, op_type, operands, attributes):
    """Write a graph of one node, and return its inputs by name."""
    named_operands = {f"operand_{index}": value for index, value in enumerate(operands) if value is not None}
    inputs = {name: value for name, value in named_operands.items() if isinstance(value, np.ndarray)}
    constants = {name: np.array(value) for name, value in named_operands.items() if name not in inputs}
    input_names = ["" if value is None else f"operand_{index}" for index, value in enumerate(operands)]
    output_names = ["first", "second"] if op_type == "Split" else ["first"]
    graph = helper.make_graph(
        [helper.make_node(op_type, input_names, output_names, **attributes)],
        "test",
        [helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(v.dtype), None) for k, v in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in output_names],
        [numpy_helper.from_array(v.astype(np.float32) if v.dtype == float else v, k) for k, v in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)
    return inputs


def run_program(path, inputs, outputs, device):
    program = TorchProgram(path, {name: value.shape for name, value in inputs.items()}, torch.device(device))
    program.run({name: torch.from_numpy(value).to(device) for name, value in inputs.items()}, outputs)


def test_every_operator_has_a_case():
    assert {case[0] for case in CASES} == OPERATORS.keys()


@pytest.mark.parametrize(("op_type", "operands", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_operator_matches_the_reference_and_reads_no_tensor_on_the_host(op_type, operands, attributes, tmp_path):
    path = tmp_path / "model.onnx"
    inputs = write_model(path, op_type, operands, attributes)
    expected = dict(zip(("first", "second"), ReferenceEvaluator(str(path)).run(None, inputs), strict=False))
    outputs = {name: torch.empty(value.shape, dtype=get_torch_dtype(value.dtype)) for name, value in expected.items()}
    run_program(path, inputs, outputs, "cpu")
    for name, value in expected.items():
        np.testing.assert_allclose(outputs[name].numpy(), value, rtol=1e-4, atol=1e-5)
    # A tensor on the meta device has no values, so an operator that would synchronize a GPU raises an error.
    run_program(path, inputs, {name: output.to("meta") for name, output in outputs.items()}, "meta")


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "message"),
    [
        ("Hardmax", [IMAGE], {}, "does not implement Hardmax"),
        ("Resize", [IMAGE, None, [1.0, 1.0, 0.5, 0.5]], {"mode": "linear", "antialias": 1}, "antialias=1"),
        ("NonZero", [IMAGE], {}, "NonZero .* depends on the values"),
        ("Add", [IMAGE, VOLUME], {}, "Add .* cannot run with input shapes"),
    ],
)
def test_an_unsupported_graph_is_rejected_with_the_cause(op_type, operands, attributes, message, tmp_path):
    inputs = write_model(tmp_path / "model.onnx", op_type, operands, attributes)
    with pytest.raises(BackendError, match=message):
        run_program(tmp_path / "model.onnx", inputs, {}, "cpu")
