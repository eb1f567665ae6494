"""Score bags and data sets: accuracy, coverage, speed and the worst frames, with a pass or a fail."""

import argparse
import dataclasses
import difflib
import json
import math
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lf_perception.cli import options
from lf_perception.errors import InputError
from lf_perception.evaluation.request import EACH, Request, parse_band
from lf_perception.geometry.rig_file import load_rig
from lf_perception.pipeline.rig_pipeline import Options
from lf_perception.staging import write_text_files

if TYPE_CHECKING:
    from lf_perception.evaluation.gates import Gate

_UNPRINTED = (
    "format",
    "settings",
    "inputs",
    "dropped_by_cause",
    "by_distance",
    "by_confidence",
    "reliability",
    "counts",
)
_MAX_RANGE_CELLS = 500


def _normalize_band(text: str) -> str:
    try:
        return "{:g}:{:g}".format(*parse_band(text))
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a distance band. Write NEAR:FAR in metres, the nearest first, such as 0.5:3"
        ) from None


def _parse_metric_value(minimum: float, text: str) -> tuple[str, float]:
    """Parse METRIC=NUMBER or METRIC@NEAR:FAR=NUMBER."""
    from lf_perception.evaluation.outcome import BAND_METRICS, METRICS

    left_side, _, number = text.lower().partition("=")
    metric, separator, band = (part.strip() for part in left_side.partition("@"))
    if metric not in METRICS:
        close = difflib.get_close_matches(metric, METRICS, 3, 0.5) or METRICS
        raise argparse.ArgumentTypeError(
            f"'{metric}' is no metric. Write METRIC=LIMIT, with one such as {', '.join(close)}"
        )
    if separator and metric not in BAND_METRICS:
        raise argparse.ArgumentTypeError(f"{metric} has no distance bands. Only depth and obstacles metrics take @")
    return metric + (separator and f"@{_normalize_band(band)}"), options.between(minimum, 1e18)(number.strip())


def _declare_gate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("gating", "METRIC@NEAR:FAR is a metric within a distance band.").add_argument
    for name in ("--max", "--min"):
        add(
            name,
            type=partial(_parse_metric_value, -1e18),
            action="append",
            default=[],
            metavar="METRIC=LIMIT",
            help="fail unless every input keeps this bound",
        )
    add("--no-worse-than", type=Path, metavar="DIR", help="an earlier --out; fail if an input's accuracy is worse")
    add(
        "--margin",
        type=partial(_parse_metric_value, 0),
        action="append",
        default=[],
        metavar="METRIC=AMOUNT",
        help="by how much a metric may be worse; default: 1%% of its earlier value",
    )
    add("--allow-damage", action="store_true", help="let a damaged bag pass on its readable part")


def _declare_obstacles(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("obstacles and distance bands", "For bags with --truth, in metres.").add_argument
    add("--bands", type=_normalize_band, nargs="+", metavar="NEAR:FAR", help="also report the metrics of each band")
    add("--obstacle-range", type=options.positive, metavar="METRES", help="default: %(default)s")
    add(
        "--obstacle-height",
        type=options.between(0, 100),
        nargs=2,
        metavar=("MIN", "MAX"),
        help="above the floor; default: %(default)s",
    )
    add("--cell-size", type=options.positive, metavar="METRES", help="of the costmap; default: %(default)s")


def declare(parser: argparse.ArgumentParser) -> None:
    """The command's arguments."""
    add = parser.add_argument
    add(
        "paths",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="a bag, a directory of views, or KITTI, ETH3D or Middlebury 2014: a scene, a set or a parent directory",
    )
    add("--rig", type=Path, help="default: the rig.yaml that 'lfp record' or 'lfp simulate' left with the bag")
    add("--out", type=Path, required=True, help="the folder for report.html, metrics.json and frames.csv")
    add("--force", action="store_true", help="start afresh, replacing earlier results in --out")
    options.declare_model(parser)
    add("--compare", type=Path, metavar="DIR", help="an earlier --out, to set beside this run in the report")
    add("--write-bag", action="store_true", help="also write the outputs as an MCAP bag")
    options.declare_executor(parser)
    _declare_gate(parser)
    _declare_obstacles(parser)

    add = parser.add_argument_group("reference depth").add_argument
    add("--truth", metavar="TOPIC", help="a depth sensor's images; without it, one camera is left out and synthesized")
    add("--truth-registered", action="store_true", help="they are already in our reference view")
    add(
        "--truth-pose",
        type=options.between(-1e3, 1e3),
        nargs=7,
        metavar=("X", "Y", "Z", "QX", "QY", "QZ", "QW"),
        help="its optical frame in the rig's; default: from TF",
    )
    add("--rig-frame", help="the rig's TF frame, as for the node")
    add("--max-offset-ms", type=options.between(0, 1000), help="between a set and its reference; default: %(default)s")
    add("--leave-out", metavar="CAMERA", help=f"the camera to synthesize, or '{EACH}' in turn")

    add = parser.add_argument_group("bags", "The first seven are as the node's parameters.").add_argument
    add("--size", type=options.dimensions, metavar="WIDTHxHEIGHT")
    add("--reference", default="")
    add("--mask", type=Path)
    add("--min-confidence", type=options.between(0, 1))
    add("--sync-tolerance-ms", type=options.between(0, 1000))
    add("--input-bits", type=int, choices=range(8, 17), metavar="BITS", help="of 16; default: detected")
    add("--no-monitor", dest="monitor", action="store_false", help="for a focal camera: do not register its planes")
    add("--no-steady", dest="steady", action="store_false", help="use no earlier frame for an array's depth")
    add("--namespace", help="of the rig file's relative topics")
    add("--start", type=options.between(0, 1e9), metavar="SECONDS", help="skip this much")
    add("--duration", type=options.positive, metavar="SECONDS")
    add("--every", type=options.at_least(1), metavar="N", help="score every Nth set")

    add = parser.add_argument_group("folders of views").add_argument
    add("--inputs", type=options.cell, nargs="+", metavar="COLUMN,ROW", help="default: the grid's corners")
    add(
        "--grid",
        type=options.dimensions,
        metavar="COLUMNSxROWS",
        help="the central views to synthesize; default: 7x7, or a whole row",
    )
    add("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="disparity per grid step; default: -4 4")
    add(
        "--planes",
        type=int,
        choices=range(2, 33),
        metavar="N",
        help="add the views up into a focal stack, and use that",
    )
    parser.add_argument_group("stereo data sets", "--range applies too.").add_argument(
        "--downsample",
        type=options.whole_between(1, 16),
        metavar="FACTOR",
        help="default: 4 for full-size Middlebury scenes, otherwise 1",
    )
    parser.set_defaults(**{name: value for name, value in vars(Request()).items() if name != "options"})


def _make_gate(arguments: argparse.Namespace) -> "Gate":
    from lf_perception.evaluation.gates import Baseline, Gate, Threshold
    from lf_perception.evaluation.tables import read_metrics

    directory = arguments.no_worse_than
    if arguments.margin and not directory:
        raise InputError("--margin applies to an earlier run. Give its directory as --no-worse-than.")
    if directory and directory.resolve() == arguments.out.resolve():
        raise InputError(f"--out would replace {directory}, the results of --no-worse-than. Choose another --out.")
    baseline = directory and Baseline(directory.resolve().name, read_metrics(directory), dict(arguments.margin))
    bounds_by_side = {True: arguments.max, False: arguments.min}
    thresholds = [Threshold(name, limit, upper) for upper, bounds in bounds_by_side.items() for name, limit in bounds]
    return Gate(thresholds, baseline, arguments.allow_damage)


def _collect_bands(arguments: argparse.Namespace, gate: "Gate") -> tuple[str, ...]:
    """Return the distance bands of --bands, of the bounds and margins, and of the --no-worse-than run."""
    bands = {metric.partition("@")[2] for metric, _ in (*arguments.max, *arguments.min, *arguments.margin)} - {""}
    bands |= {*arguments.bands, *(gate.baseline.metrics.get("bands", ()) if gate.baseline else ())}
    if bands and not arguments.truth:
        raise InputError("Distance bands need a bag's reference depth. Give its topic as --truth.")
    return tuple(sorted(bands, key=parse_band))


def _request(arguments: argparse.Namespace, gate: "Gate") -> Request:
    if arguments.obstacle_height[0] >= arguments.obstacle_height[1]:
        raise InputError("--obstacle-height takes MIN and then a greater MAX, in metres above the floor.")
    if not 1 <= (range_cells := arguments.obstacle_range / arguments.cell_size) <= _MAX_RANGE_CELLS:
        raise InputError(
            f"--obstacle-range is {range_cells:.3g} times --cell-size, and must be 1 to {_MAX_RANGE_CELLS} times. "
            "Give both in metres."
        )
    if not arguments.truth and (arguments.truth_registered or arguments.truth_pose):
        raise InputError("--truth-registered and --truth-pose describe a reference. Give its topic as --truth.")
    if arguments.truth_pose and (arguments.truth_registered or abs(math.hypot(*arguments.truth_pose[3:]) - 1) > 0.01):
        raise InputError("--truth-pose needs a quaternion of length 1, such as 0 0 0 1, and no --truth-registered.")
    if arguments.planes and arguments.inputs:
        raise InputError("--planes uses all views. Leave out --inputs.")
    mask = str(arguments.mask.resolve()) if arguments.mask else ""
    values = {field.name: getattr(arguments, field.name, None) for field in dataclasses.fields(Request)}
    values["bands"] = _collect_bands(arguments, gate)
    values["options"] = Options(
        options.portable_preset(arguments.preset),
        arguments.backend,
        arguments.reference,
        arguments.size,
        mask=mask,
        register=arguments.monitor,
        steady=arguments.steady,
    )
    return Request(**{name: tuple(value) if isinstance(value, list) else value for name, value in values.items()})  # type: ignore[arg-type]


def _settings(request: Request) -> dict[str, Any]:
    """The preset, and what differs from the defaults."""
    chosen, usual = (vars(each.options) | vars(each) for each in (request, Request()))
    return {"preset": chosen["preset"]} | {
        name: value for name, value in chosen.items() if value != usual[name] and name != "options"
    }


def _check_out(out: Path, paths: list[Path]) -> None:
    from lf_perception.bags.reader import bag_files
    from lf_perception.evaluation import tables

    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder as --out.")
    if inside := [
        path
        for path in paths
        if path.is_dir() and out.is_relative_to(found[0].parent if (found := bag_files(path)) else path)
    ]:
        raise InputError(f"{out} is inside {inside[0]}, which is only ever read. Choose another --out.")
    if any((out / name).exists() for name in (tables.METRICS_FILE, tables.FRAMES_FILE, tables.REPORT_FILE)):
        try:
            tables.read_metrics(out)
        except InputError:
            raise InputError(f"{out} holds results that 'lfp evaluate' did not write. Choose another --out.") from None


def _printed(figures: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _printed(value) if isinstance(value, dict) else value
        for key, value in figures.items()
        if key not in _UNPRINTED
    }


def _summarize_metrics(metrics: dict[str, Any]) -> dict[str, Any]:
    """Return the metrics to print. Each stereo data set has its own protocol, so several are listed separately."""
    if len(metrics["inputs"]) == 1 or "sgbm" not in metrics:
        return _printed(metrics)
    inputs = {name: _printed(input_metrics) for name, input_metrics in metrics["inputs"].items()}
    return {"ok": metrics["ok"], "failures": metrics["failures"], "inputs": inputs}


def run(arguments: argparse.Namespace) -> dict[str, object]:
    """The status is 1 if an input cannot be scored, is damaged, breaks a bound or is worse than --no-worse-than."""
    from lf_perception.evaluation import report, tables  # These are slow to import.
    from lf_perception.evaluation.batch import evaluate_all
    from lf_perception.evaluation.jobs import Job, expand_inputs, names_of

    gate = _make_gate(arguments)
    request, out, paths = (
        _request(arguments, gate),
        arguments.out.resolve(),
        [path.resolve() for path in arguments.paths],
    )
    if gate.baseline:
        gate.baseline.check_settings(_settings(request))
    _check_out(out, paths)
    paths = expand_inputs(paths)
    rig, other = arguments.rig and load_rig(arguments.rig), arguments.compare or arguments.no_worse_than
    earlier = [report.Run(other.resolve().name, tables.read_metrics(other), tables.read_rows(other))] if other else []
    jobs = [Job(name, path, rig, request, out) for name, path in zip(names_of(paths), paths, strict=True)]
    outcomes = evaluate_all(jobs, arguments.force, arguments.jobs, arguments.cluster)
    if all(outcome.error for outcome in outcomes):
        raise InputError("\n".join(dict.fromkeys(outcome.error for outcome in outcomes)))
    metrics = tables.metrics(outcomes, gate, _settings(request))
    label = "this run" if not earlier or earlier[0].name == out.name else out.name
    own = report.Run(label, metrics, {outcome.name: outcome.rows for outcome in outcomes})
    texts = {
        tables.METRICS_FILE: json.dumps(metrics, indent=2, allow_nan=False) + "\n",
        tables.FRAMES_FILE: tables.frames_csv(outcomes),
        tables.REPORT_FILE: report.report_html(outcomes, [own, *earlier]),
    }
    write_text_files(out, texts)
    problems = [
        f"{outcome.name}: {problem}"
        for outcome in outcomes
        for problem in outcome.problems
        if gate.allow_damage or problem not in outcome.damage  # The failure repeats it.
    ]
    for line in (*problems, *metrics["failures"]):
        print(line, file=sys.stderr)
    return (metrics if arguments.json else _summarize_metrics(metrics)) | {
        "report": str(arguments.out / tables.REPORT_FILE)
    }
