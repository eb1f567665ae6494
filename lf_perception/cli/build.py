"""Build and check a rig's TensorRT engines now, so that its node starts at once."""

import argparse
import time
from pathlib import Path

from lf_perception.cli import options
from lf_perception.errors import InputError
from lf_perception.geometry.rig_file import load_rig
from lf_perception.inference.backends import gpu_present
from lf_perception.inference.engine_cache import cache_folder
from lf_perception.pipeline.pipelines import open_pipeline
from lf_perception.pipeline.rig_pipeline import Options


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments. They must match the node's parameters."""
    parser.add_argument("--rig", type=Path, required=True)
    parser.add_argument(
        "--size", type=options.dimensions, metavar="WIDTHxHEIGHT", help="default: the reference camera's"
    )
    parser.add_argument("--reference", default="", help="a camera's name or 'centre'; default: the first camera")
    options.declare_model(parser)
    parser.set_defaults(backend="tensorrt")


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """Starting the pipeline builds all that it needs."""
    rig, start = load_rig(arguments.rig), time.perf_counter()
    if arguments.backend.startswith("tensorrt") and not gpu_present():
        raise InputError(
            "No NVIDIA GPU found. Engines are built on the machine that runs them; --backend cpu only checks the rig."
        )
    pipeline = open_pipeline(rig, Options(arguments.preset, arguments.backend, arguments.reference, arguments.size))
    return {
        "backend": pipeline.backend_and_reason,
        "cache": str(cache_folder()),
        "seconds": time.perf_counter() - start,
    }
