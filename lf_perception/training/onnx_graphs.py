"""The networks as ONNX graphs that take any image size and any number of cameras."""

import inspect
import logging
import warnings
from collections.abc import Iterator
from typing import Any

import onnx
import torch
from torch import nn
from torch.export import Dim

from lf_perception.geometry.cross_blur import LEVELS, TRAITS
from lf_perception.geometry.grids import STREAMS
from lf_perception.geometry.sweep import PLANE_SPACING_PX, RANGE_STEP_PX
from lf_perception.inference.array_formats import FINE_DESCRIPTOR_WIDTH
from lf_perception.networks import focal_graphs, graphs, paper_graphs, video_graphs
from lf_perception.networks.array.graphs import DepthGraph, EncodeGraph
from lf_perception.networks.array.zoom_graphs import EnlargeGraph, ReduceGraph
from lf_perception.networks.defocus import RINGS
from lf_perception.networks.epinet import EpiModel
from lf_perception.networks.huang import HuangModel
from lf_perception.networks.liu import LiuModel
from lf_perception.networks.model import AnyModel, FocalModel

_OPSET = 18  # From opset 20 on, TensorRT reads a bilinear GridSample as nearest.


def _export(graph: nn.Module, outputs: tuple[str, ...]) -> onnx.ModelProto:
    rows, columns, count, group = Dim("rows", min=2), Dim("columns", min=2), Dim("inputs", min=2), Dim("others", min=2)
    quads, searching = Dim("quads", min=2), isinstance(graph, DepthGraph)
    images = getattr(graph, "images", (7, count))
    grid = (5, Dim("grid_rows", min=2)), (6, Dim("grid_columns", min=2))

    sources = images if isinstance(graph, graphs.Render) else (5, group)

    def plane(scale: float) -> list[tuple[int, Dim]]:
        return [(int(3 * 32 * scale), int(32 * scale) * rows), (int(4 * 32 * scale), int(32 * scale) * columns)]

    # Each axis is a fixed length, or an example length with the symbol that it stands for.
    axes: dict[str, list[int | tuple[int, Dim]]] = {
        "views": [images, *plane(1), 3],
        "view": [1, *plane(1), 3],
        "raw": [1, (50, Dim("raw_rows", min=2)), (70, Dim("raw_columns", min=2)), 3],
        "lookup": [1, *plane(1), 2],
        "enlarged_disparity": [1, 1, *plane(1)],
        "enlarged_confidence": [1, 2, *plane(1)],
        "trust": [1, 2, *plane(1)],
        "held": [1, 4, *plane(1)],
        "anchor": [1, 1, *plane(1 / PLANE_SPACING_PX)],
        "cameras": [(6, group + 1) if searching else (5, group)],
        "offsets": [(5, group), 2],
        "planes": [(44, 4 * quads)],
        "limits": [3],
        "gains": [images, 3],
        "disparities": [(7, count), 1, *plane(1)],
        "confidences": [(7, count), 2, *plane(1)],
        "used": [(5, group)],
        "colours": [sources, fractions, fractions, *plane(1)]
        if (fractions := getattr(graph, "fractions", 0))
        else [(5, group), 3, *((length + 1, symbol + 1) for length, symbol in plane(2))],
        "disparity": [sources, 1, *plane(1)],
        "bounds": [sources, 2, *plane(1 / getattr(graph, "cell_px", 1))],
        "prior": [(5, group)],
        "steps": [(9, Dim("steps", min=2))],
        "edge": [2],
        "focus": [(7, count)],
        "scales": [2],
        "ends": [2],
        "filters": [LEVELS, (88, 8 * quads), (7 * RINGS, RINGS * count)],
        "traits": [TRAITS, (44, 4 * quads)],
        "found": [1, 1, *plane(1)],
        "sharp": [1, *plane(1), 3],
        "fused": [*grid, 3, *plane(1)],
        "described": [*grid, getattr(graph, "channels", 0), *plane(1)],
        "streams": [len(STREAMS)],
        "shifts": [len(STREAMS), 2],
    }
    if isinstance(graph, DepthGraph):
        config, planes_per_step = graph.config, RANGE_STEP_PX // graph.config.stride
        axes |= {
            "luma": [images, 1, *plane(1)],
            "fine_descriptors": [images, FINE_DESCRIPTOR_WIDTH, *plane(2 / config.stride)],
            "descriptors": [images, *plane(1 / config.stride), config.descriptor_width],
            "fine": [1, *plane(2 / config.stride), config.fine_width],
            "coarse": [1, *plane(1 / config.stride), config.feature_width],
            "offsets": [(5, group), 3],
            "planes": [(11 * planes_per_step, planes_per_step * quads)],
        }
    types = dict.fromkeys(("views", "view", "raw", "sharp"), torch.uint8) | dict.fromkeys(
        ("cameras", "used", "streams"), torch.int32
    )
    names = list(inspect.signature(graph.forward).parameters)
    example = tuple(torch.ones([a if isinstance(a, int) else a[0] for a in axes[n]], dtype=types.get(n)) for n in names)
    free = {name: {i: axis[1] for i, axis in enumerate(axes[name]) if isinstance(axis, tuple)} for name in names}
    program = torch.onnx.export(
        graph.eval(),
        example,
        input_names=names,
        output_names=outputs,
        dynamic_shapes=free,
        opset_version=_OPSET,
        verbose=False,
    )
    assert program is not None
    return _without_notes(_with_short_indices(program.model_proto))


def _with_short_indices(model: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter widens the indices of every gather to 64 bits, which would double their traffic on a GPU."""
    graph = model.graph
    short = {
        v.name for v in (*graph.input, *graph.value_info) if v.type.tensor_type.elem_type == onnx.TensorProto.INT32
    }
    widened = {
        node.output[0]: node.input[0] for node in graph.node if node.op_type == "Cast" and node.input[0] in short
    }
    for node in graph.node:
        if node.op_type == "Gather":
            node.input[1] = widened.get(node.input[1], node.input[1])
    used = {name for node in graph.node for name in node.input}
    for node in [node for node in graph.node if node.output[0] in widened.keys() - used]:
        graph.node.remove(node)
    return model


def _without_notes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Drop the exporter's stack traces, which hold paths of the machine that trained."""
    graph = model.graph
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return model


def _parts(model: AnyModel) -> dict[str, Any]:
    if isinstance(model, LiuModel):
        refine = {"refine": paper_graphs.LiuRefine(model)} if model.refinement else {}
        return {"depth": paper_graphs.LiuDepth(model), "synthesize": paper_graphs.LiuSynthesize(model), **refine}
    if isinstance(model, HuangModel):
        return {f"depth_{planes}": paper_graphs.HuangDepth(model, planes) for planes in model.architecture.planes}
    if isinstance(model, EpiModel):
        return {"depth": paper_graphs.EpiDepth(model)}
    if isinstance(model, FocalModel):
        return {
            "depth": focal_graphs.Depth(model),
            "sharpen": focal_graphs.Sharpen(model),
            "sources": focal_graphs.Sources(model),
            "render": focal_graphs.Render(model),
        }
    zoom = model.architecture.zoom
    return {
        "encode": EncodeGraph(model.depth),
        "depth": DepthGraph(model.depth),
        "sources": graphs.Sources(model),
        "render": graphs.Render(model),
        "project": graphs.Project(model),
        "rectify": video_graphs.Rectify(),
        "steady": video_graphs.Steady(),
    } | ({"enlarge": EnlargeGraph(zoom), "reduce": ReduceGraph(zoom)} if zoom > 1 else {})


def export_graphs(model: AnyModel) -> Iterator[tuple[str, onnx.ModelProto]]:
    """Each graph of a model folder, by name."""
    for talkative in ("torch.onnx", "onnxscript"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    for name, graph in _parts(model).items():
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exported = _export(graph, graph.outputs)
        yield name, exported
