"""The real TensorRT compiler, which needs no GPU in its RTX edition."""

import json

import pytest

from lf_perception.errors import BackendError
from lf_perception.inference.model_folder import CAMERA_ARRAY, FOCAL_STACK, open_model, presets
from lf_perception.inference.tensorrt_compiler import compile_engine

from support.compiling import for_ampere, paper_shapes

trt = pytest.importorskip("tensorrt_rtx")
LOGGER = trt.Logger(trt.Logger.ERROR)


def input_shapes(name, cameras, architecture):
    zoom, cell_px = architecture["zoom"] if name.startswith("zoomed") else 1, architecture["cell_px"]
    views, maps, one = (cameras, 480, 640, 3), (cameras, 1, 480, 640), (1, 1, 480, 640)
    group, cells = {"offsets": (cameras, 2), "steps": (13,), "edge": (2,)}, (120 * zoom, 160 * zoom)
    fractions = architecture.get("fractions")
    return {
        "rectify": {"raw": (1, 600, 800, 3), "lookup": (1, 480, 640, 2)},
        "describe": {"view": (1, 480, 640, 3)},
        "depth": {
            "pixels": (cameras, 480 * zoom, 640 * zoom),
            "descriptors": (cameras, 1, *cells),
            "context": (1, *cells, 32),
            "contrast": (1, *cells),
            "cameras": (cameras,),
            "offsets": (cameras - 1, 2),
            "planes": (28,),
            "limits": (3,),
        },
        "steady": {
            "view": (1, 480, 640, 3),
            "found": one,
            "trust": one,
            "held": (1, 3, 480, 640),
            "anchor": (1, 1, *cells),
            "limits": (3,),
        },
        "sources": {"views": views, "disparities": maps, "cameras": (cameras,), "gains": (cameras, 3)},
        "render": {
            "colours": (cameras, fractions, fractions, 480, 640) if fractions else (cameras, 3, 961, 1281),
            "disparity": maps,
            "bounds": (cameras, 2, 480 // cell_px, 640 // cell_px),
            "prior": (cameras,),
            **({"used": (cameras,)} if fractions else {}),
            **group,
        },
        "project": {"disparities": maps, "confidences": maps, "cameras": (cameras,), **group},
    }[name.removeprefix("zoomed_")]


def get_format_3_shapes(name, cameras, architecture):
    config, view = architecture["disparity"], (1, 480, 640, 3)
    coarse, fine = ((480 // step, 640 // step) for step in (config["stride"], config["stride"] // 2))
    shapes = {
        "encode": {"view": view},
        "enlarge": {"view": view},
        "reduce": {"enlarged_disparity": (1, 1, 480, 640), "enlarged_confidence": (1, 2, 480, 640)},
        "depth": {
            "view": view,
            "luma": (cameras, 1, 480, 640),
            "fine_descriptors": (cameras, 8, *fine),
            "descriptors": (cameras, *coarse, config["descriptor_width"]),
            "fine": (1, *fine, config["fine_width"]),
            "coarse": (1, *coarse, config["feature_width"]),
            "cameras": (cameras,),
            "offsets": (cameras - 1, 3),
            "planes": (112 // config["stride"],),
            "limits": (3,),
        },
    }.get(name) or input_shapes(name, cameras, architecture)
    confidences = {"trust": (1, 2, 480, 640), "held": (1, 4, 480, 640), "confidences": (cameras, 2, 480, 640)}
    return {key: confidences.get(key, shape) for key, shape in shapes.items()}


def focal_shapes(name, planes, architecture):
    shared = {"views": (planes, 480, 640, 3), "gains": (planes, 3), "focus": (planes,), "scales": (2,)}
    return {
        "depth": shared | {"planes": (20,), "filters": (4, 40, 8 * planes), "traits": (11, 20), "ends": (2,)},
        "sharpen": shared | {"found": (1, 1, 480, 640)},
        "sources": shared | {"found": (1, 1, 480, 640), "sharp": (1, 480, 640, 3)},
        "render": input_shapes("render", 2, architecture),
    }[name]


@pytest.mark.parametrize(
    "path",
    [
        path
        for kind in (CAMERA_ARRAY, FOCAL_STACK)
        for name in presets(kind)
        for path in sorted(open_model(name, kind).path.glob("*.onnx"))
    ],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_every_shipped_graph_compiles(path):
    manifest = json.loads(path.with_name("manifest.json").read_text())
    name, architecture = path.name.split(".")[0], manifest["architecture"]
    if "network" in architecture:
        shapes = paper_shapes(architecture["network"], name, architecture["width"])
    else:
        array_shapes = get_format_3_shapes if "disparity" in architecture else input_shapes
        shapes_of = focal_shapes if manifest["kind"] == FOCAL_STACK else array_shapes
        shapes = shapes_of(name, 4 if "fp16" in path.name else 2, architecture)
    assert len(compile_engine(trt, LOGGER, path, shapes, for_ampere)) > 1000


def test_a_file_that_is_not_onnx_is_named(tmp_path):
    (tmp_path / "broken.onnx").write_text("not a network")
    with pytest.raises(BackendError, match=r"broken\.onnx is not an ONNX file"):
        compile_engine(trt, LOGGER, tmp_path / "broken.onnx", {})


def test_tensorrt_has_every_method_that_the_backend_calls():
    assert hasattr(trt.Runtime, "deserialize_cuda_engine")
    assert {"create_execution_context", "device_memory_size_v2"} <= set(dir(trt.ICudaEngine))
    assert hasattr(trt.ExecutionContextAllocationStrategy, "USER_MANAGED")
    assert {"set_device_memory", "set_tensor_address", "execute_async_v3"} <= set(dir(trt.IExecutionContext))
