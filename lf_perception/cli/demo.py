"""Reconstruct a simulated room from four cameras or a focal camera, and score it against the truth."""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

from lf_perception.cli import options, outputs
from lf_perception.geometry.rig_file import load_rig
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    parser.add_argument(
        "--out", type=Path, default=Path("demo_output"), help="default: demo_output; an earlier demo there is replaced"
    )
    parser.add_argument("--force", action="store_true", help="also replace the results of 'lfp reconstruct'")
    options.declare_simulated_rig(parser)
    options.declare_model(parser)
    options.declare_grid(parser)


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Simulate, reconstruct and write."""
    from lf_perception.simulation.demo_scene import demo_scene  # The ray tracer is slow to import.
    from lf_perception.simulation.rig import SimulatedRig

    outputs.check_folder(arguments.out, arguments.force, replaceable_command="demo")
    rig = load_rig(arguments.rig)
    pipeline = open_pipeline(
        rig, Options(arguments.preset, arguments.backend, grid=arguments.grid, check_aperture=False)
    )
    print(f"Simulating {len(rig.cameras)} images...", file=sys.stderr)
    cameras = SimulatedRig(rig, demo_scene(rig.depth_range_m))
    views = {camera: pipeline.rectifier.rectify(camera, image) for camera, image in enumerate(cameras.capture())}
    start = time.perf_counter()
    pipeline.load(views)
    pipeline.depth()
    depth_ms = 1000 * (time.perf_counter() - start)
    result = outputs.reconstruct_rig(pipeline, views)
    summary = {"backend": pipeline.backend_and_reason, "depth_ms": depth_ms}
    errors = np.abs(result.depth / cameras.true_depth(pipeline.rectifier) - 1)
    if np.isfinite(errors).any():
        summary["mean_depth_error_percent"] = float(100 * errors[np.isfinite(errors)].mean())
    return summary | outputs.write_results(result, arguments.out, "demo")
