"""Measure speed beside the peers on this machine, and accuracy on public data."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from lf_perception.cli import options
from lf_perception.errors import InputError
from lf_perception.evaluation import quality
from lf_perception.evaluation.memory import peak_memory_mb
from lf_perception.evaluation.request import Request
from lf_perception.evaluation.stereo_datasets import find_datasets
from lf_perception.inference.backends import open_backend, with_reason
from lf_perception.pipeline.rig_pipeline import Options

_DATA_SUBDIRECTORIES = {"checkerboard": "calibration/wide", "depth": "middlebury", "views": "hci", "focal": "hci"}
_DATA_PARTS = ("stereo", *_DATA_SUBDIRECTORIES)
_PARTS = ("speed", *_DATA_PARTS, "scaling", "video", "bags", "boards")


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    options.declare_model(parser)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=_PARTS,
        help=f"default: speed, and those of {', '.join(_DATA_PARTS)} that --data has the files for",
    )
    parser.add_argument(
        "--data", type=Path, help="the directory of public data, or of one stereo data set; default: $LFP_DATA"
    )


def _depth(data: Path, preset: str, backend: str) -> dict[str, Any]:
    scenes = {
        name: quality.score_depth(quality.stereo_scene(data / "middlebury" / name), preset, backend)
        for name in quality.STEREO_SCENES
    }
    three_view_sum, pair_sum, sgbm_sum = (
        sum(scene[key] for scene in scenes.values()) for key in ("bad_percent", "pair_bad_percent", "sgbm_bad_percent")
    )
    return {**scenes, "times_sgbm": three_view_sum / sgbm_sum, "pair_times_sgbm": pair_sum / sgbm_sum}


def _has_data(part: str, data: Path) -> bool:
    return bool(find_datasets(data)) if part == "stereo" else (data / _DATA_SUBDIRECTORIES[part]).is_dir()


def _score_real_pairs(part: str, data: Path, request: Request) -> dict[str, Any]:
    from lf_perception.evaluation import stereo_benchmark  # Numba is slow to import.

    if part == "stereo":
        return stereo_benchmark.score_datasets(data, request)
    return stereo_benchmark.score_checkerboard(data / _DATA_SUBDIRECTORIES[part], request)


def _scene(path: Path, preset: str, backend: str, planes: int = 0) -> dict[str, Any]:
    from lf_perception.evaluation.data_sets import evaluate_data_set

    return evaluate_data_set(path.name, path, Request(Options(preset, backend), planes=planes)).rows[0]


def _part(name: str, data: Path, preset: str, backend: str) -> dict[str, Any]:
    if name in ("stereo", "checkerboard"):
        return _score_real_pairs(name, data, Request(Options(preset, backend)))
    from lf_perception.evaluation import speed  # The ray tracer is slow to import.

    if name == "speed":
        return {
            "depth_4_vga_96px": speed.time_depth(preset, backend),
            "light_field_7x7_512": speed.time_light_field(preset, backend),
            "focal_2_vga": speed.time_stack_beside_array(preset, backend),
            "focal_7_512": speed.time_stack_beside_paper(preset, backend),
        }
    if name == "depth":
        return _depth(data, preset, backend)
    if name == "views":
        return {
            f"{scene} psnr_y_db": _scene(data / scene, preset, backend)["psnr"]
            for scene in tqdm(quality.VIEW_SCENES, leave=False)
        }
    if name == "focal":
        rows = {
            f"{scene}, {planes} planes": _scene(data / "hci" / scene, preset, backend, planes)
            for scene in ("cotton", "pens")
            for planes in (7, 2)
        }
        return {
            case: {key: row[key] for key in ("disparity_rmse", "disparity_bad", "psnr")} for case, row in rows.items()
        }
    if name == "boards":
        from lf_perception.evaluation.boards import estimate_boards

        return estimate_boards(preset)
    if name == "video":
        from lf_perception.evaluation.video import measure_video

        return measure_video(preset, backend)
    if name == "bags":
        from lf_perception.evaluation.bag_speed import time_bags

        return time_bags(preset, backend)
    return {
        f"{planes} planes, {size[0]}x{size[1]}, {views} views": speed.time_stack_case(
            preset, backend, planes, size, views
        )
        for planes, size, views in tqdm(speed.STACK_SCALING, leave=False)
    } | {
        f"{cameras} cameras, {size[0]}x{size[1]}, {views} views": speed.time_case(preset, backend, cameras, size, views)
        for cameras, size, views in tqdm(speed.SCALING, leave=False)
    }


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Run each part."""
    data = arguments.data or quality.data_folder()
    unavailable = [
        part for part in _DATA_PARTS if part in (arguments.only or _DATA_PARTS) and not _has_data(part, data)
    ]
    parts = arguments.only or ["speed", *(part for part in _DATA_PARTS if part not in unavailable)]
    if unavailable and (arguments.only or (arguments.data and parts == ["speed"])):
        raise InputError(
            f"The public data is not in {data}, for {', '.join(unavailable)}. Give its directory as --data; "
            "docs/performance.md lists what goes in it."
        )
    backend, reason = open_backend(arguments.backend)
    figures: dict[str, object] = {"preset": arguments.preset, "backend": with_reason(backend.name, reason)}
    for name in parts:
        print(f"Measuring {name}...", file=sys.stderr)
        figures[name] = _part(name, data, arguments.preset, backend.name)
    if unavailable:
        figures["accuracy"] = f"skipped: no public data in {data} for {', '.join(unavailable)}"
    return figures | {"peak_memory_mb": peak_memory_mb()}
