"""Find the camera that meets a demand, and show how each of a camera's parameters changes its error."""

import argparse
import dataclasses
import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lf_perception.cli import options
from lf_perception.design.demand import KINDS, Demand
from lf_perception.errors import InputError
from lf_perception.evaluation.executors import run_each
from lf_perception.geometry.grids import LIMIT_PX
from lf_perception.geometry.rig_file import rig_text
from lf_perception.pipeline.arguments import disparity_limits
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.staging import write_text_files

_REPORT, _FIGURES, _RIG, _NEAREST = _FILES = "report.html", "design.json", "rig.yaml", "nearest_rig.yaml"


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    add = parser.add_argument
    add("--out", type=Path, default=Path("design"), help="the folder for the report and the rig file; default: design")
    add("--force", action="store_true", help="replace earlier results there")
    add("--only", choices=("camera", "studies"), type=str.lower, help="default: both")
    add("--preset", default="fast", choices=("fast", "quality"), type=str.lower, help="default: %(default)s")
    options.declare_backend(parser)
    options.declare_executor(parser)

    add = parser.add_argument_group("the demand").add_argument
    add(
        "--range",
        dest="range_m",
        type=options.between(0.02, 1000),
        nargs=2,
        metavar=("NEAR", "FAR"),
        help="in metres; default: %(default)s",
    )
    add(
        "--fov",
        dest="fov_deg",
        type=options.between(5, 120),
        metavar="DEGREES",
        help="across the image; default: %(default)s",
    )
    add(
        "--error",
        dest="error_percent",
        type=options.between(0.001, 100),
        metavar="PERCENT",
        help="the mean error of depth allowed at any distance; default: %(default)s",
    )
    add(
        "--coverage",
        dest="coverage_percent",
        type=options.between(1, 100),
        metavar="PERCENT",
        help="of the view that must get a depth; default: %(default)s",
    )
    add("--size", type=options.dimensions, metavar="WIDTHxHEIGHT", help="default: 640x480")

    add = parser.add_argument_group("what you can build").add_argument
    add("--kind", choices=KINDS, type=str.lower, help="default: %(default)s")
    add("--max-images", type=options.at_least(2), metavar="N", help="cameras or planes; default: %(default)s")
    add(
        "--max-baseline",
        dest="max_baseline_m",
        type=options.between(0.002, 10),
        metavar="METRES",
        help="default: %(default)s",
    )
    add(
        "--sensor-width",
        dest="sensor_width_m",
        type=options.between(0.001, 0.1),
        metavar="METRES",
        help="of a focal camera; default: %(default)s",
    )
    add("--min-f-number", type=options.between(0.5, 64), metavar="N", help="of its lens; default: %(default)s")

    add = parser.add_argument_group("the studies").add_argument
    add("--scenes", type=options.whole_between(1, 1000), default=8, metavar="N", help="simulated; default: %(default)s")
    add(
        "--data",
        type=Path,
        nargs="+",
        default=(),
        metavar="FOLDER",
        help="your own light fields instead, named as for 'lfp reconstruct'",
    )
    add(
        "--disparity-range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="theirs, in pixels per grid step; default: -4 4",
    )
    parser.set_defaults(**dataclasses.asdict(Demand()))


def _check_out(out: Path, force: bool) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder as --out.")
    present = [out / name for name in _FILES if (out / name).exists()]
    if present and not (out / _FIGURES).exists():
        raise InputError(f"{present[0]} was not written by 'lfp design'. Choose another --out.")
    if present and not force:
        raise InputError(f"{out} holds an earlier design. Choose another --out, or add --force to replace it.")


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """The status is 1 if no camera meets the demand."""
    from lf_perception.design import report  # The ray tracer is slow to import.
    from lf_perception.design.advice import advise
    from lf_perception.design.studies import run_studies
    from lf_perception.design.subjects import Subjects

    arguments.range_m, out = tuple(arguments.range_m), arguments.out
    demand = Demand(**{field.name: getattr(arguments, field.name) for field in dataclasses.fields(Demand)})
    if arguments.disparity_range and not arguments.data:
        raise InputError("--disparity-range describes your own light fields. Give them as --data, or leave it out.")
    limits = disparity_limits(arguments.disparity_range or (-LIMIT_PX, LIMIT_PX), np.eye(2) * 8)
    subjects = Subjects(arguments.scenes, tuple(folder.resolve() for folder in arguments.data), limits)
    subjects.side()
    _check_out(out, arguments.force)
    out.mkdir(parents=True, exist_ok=True)
    chosen, runner = (
        Options(arguments.preset, arguments.backend),
        partial(run_each, processes=arguments.jobs, cluster=arguments.cluster),
    )
    advice = None if arguments.only == "studies" else advise(demand, chosen, partial(runner, label="trying cameras"))
    studies = None if arguments.only == "camera" else run_studies(subjects, chosen, partial(runner, label="studying"))

    reason = report.reason(advice) if advice else ""
    rig_name = _NEAREST if reason else _RIG
    figures: dict[str, Any] = {"ok": not reason, "preset": arguments.preset} | ({"reason": reason} if reason else {})
    figures |= (report.advice_figures(advice) if advice else {}) | ({"studies": studies} if studies else {})
    texts = {
        _FIGURES: json.dumps(figures, indent=2, allow_nan=False) + "\n",
        _REPORT: report.report_html(advice, studies, rig_name),
    }
    files = {"report": str(out / _REPORT)}
    if advice:
        texts[rig_name], files["rig"] = rig_text(advice.chosen.candidate.rig), str(out / rig_name)
    write_text_files(out, texts, [out / _RIG, out / _NEAREST] if advice else [])
    if arguments.json:
        return figures | files
    return {key: figures[key] for key in ("ok", "reason", "design") if key in figures} | files
