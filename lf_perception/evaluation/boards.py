"""What a frame would cost on a Jetson: estimates from the graphs and NVIDIA's published limits."""

from typing import Any

import numpy as np

from lf_perception.evaluation.speed import scene_views
from lf_perception.geometry.grids import square_grid
from lf_perception.inference.contract import Call
from lf_perception.inference.cost import CountingBackend
from lf_perception.inference.model_folder import open_model
from lf_perception.pipeline.array_method import ArrayMethod

_BOARDS = {"orin_nano_super": (17, 102), "agx_orin": (42, 205)}
"""Dense fp16 TFLOPS, and GB/s."""


def _name(call: Call) -> str:
    used = call.inputs.get("used")
    return call.graph.path.stem + (f"_from_{len(used.host)}" if used else "")


def _estimate(counter: CountingBackend, runs: list[list[Call]]) -> dict[str, Any]:
    graphs = {
        _name(calls[0]): {
            "runs": len(calls),
            "gflop": counter.flop(calls[0]) / 1e9,
            "moved_mb": counter.moved_bytes(calls[len(calls) // 3]) / 1e6,
        }
        for calls in runs
    }
    gflop, moved_mb = (sum(each["runs"] * each[key] for each in graphs.values()) for key in ("gflop", "moved_mb"))
    return graphs | {f"{board}_least_ms": gflop / tflops + moved_mb / gb_s for board, (tflops, gb_s) in _BOARDS.items()}


def estimate_boards(preset: str) -> dict[str, Any]:
    """As a node runs four VGA cameras with 96 px of range. Arithmetic and traffic take turns, both at the limit."""
    counter, cameras, size, model = CountingBackend(computing=True), square_grid(2), (640, 480), open_model(preset)
    method, views = ArrayMethod(cameras, size, (-48, 48), model, counter, steady=True), scene_views(cameras, size, 80)
    jobs = {"depth": method.viewpoint(cameras[0]), "light_field_7x7": method.synthesizer(square_grid(7) / 6).render}
    inputs = {"raw": counter.constant(views[:1]), "lookup": counter.allocate((1, *size[::-1], 2), np.float32)}
    rectify = [[Call(graph, inputs, {})] * len(cameras)] if (graph := model.graphs.get("rectify")) else []
    figures: dict[str, Any] = {"kind": "estimates, not measurements"}
    for name, job in jobs.items():
        counter.take_runs()
        method.matcher.load(dict(enumerate(views)))
        job()
        figures[name] = _estimate(counter, rectify + counter.take_runs())
    return figures
