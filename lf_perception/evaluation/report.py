"""A run's results as one HTML page that needs no other file and no network."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from lf_perception.evaluation.gallery import FULL_ERROR
from lf_perception.evaluation.outcome import Outcome, Row, look_up
from lf_perception.evaluation.pages import page
from lf_perception.evaluation.plots import plot

_LABELS = {
    "frames": ("Frames", "{:d}"),
    "dropped": ("Images dropped", "{:d}"),
    "valid": ("Pixels with a depth", "{:.1%}"),
    "depth.coverage": ("Coverage of the reference", "{:.1%}"),
    "depth.abs_rel": ("AbsRel", "{:.2%}"),
    "depth.rmse": ("RMSE", "{:.3f} m"),
    "depth.mae": ("MAE", "{:.3f} m"),
    "depth.delta_105": ("Within a factor of 1.05", "{:.2%}"),
    "depth.delta_1": ("Within 1.25", "{:.2%}"),
    "depth.delta_2": ("Within 1.25²", "{:.2%}"),
    "depth.delta_3": ("Within 1.25³", "{:.2%}"),
    "depth.bad_1px": ("Over 1 px off", "{:.2%}"),
    "depth.bad_3px": ("Over 3 px off", "{:.2%}"),
    "obstacles.missed": ("Missed obstacles per frame", "{:.2f}"),
    "obstacles.phantom": ("Phantom obstacles per frame", "{:.2f}"),
    "obstacles.missed_frames": ("Frames with a missed obstacle", "{:.1%}"),
    "obstacles.phantom_frames": ("Frames with a phantom obstacle", "{:.1%}"),
    "obstacles.missed_cells": ("Obstacle cells missed", "{:.2%}"),
    "obstacles.cleared_cells": ("Obstacle cells missed and cleared", "{:.2%}"),
    "obstacles.phantom_cells": ("Marked cells that are phantoms", "{:.2%}"),
    "obstacles.floor_frames": ("Frames with a known floor", "{:.0%}"),
    "disparity.rmse": ("Dense disparity, RMSE", "{:.3f} px"),
    "disparity.bad": ("Dense disparity, bad pixels", "{:.2%}"),
    "sgbm.bad": ("SGBM, bad pixels", "{:.2%}"),
    "disparity.coverage": ("Coverage of the ground truth", "{:.1%}"),
    "sgbm.coverage": ("SGBM, coverage", "{:.1%}"),
    "disparity.outliers": ("Outliers among the valid pixels", "{:.2%}"),
    "sgbm.outliers": ("SGBM, outliers", "{:.2%}"),
    "disparity.valid_within_1px": ("Valid and within 1 px", "{:.1%}"),
    "sgbm.valid_within_1px": ("SGBM, valid and within 1 px", "{:.1%}"),
    "confidence.ece": ("Expected calibration error of confidence", "{:.3f}"),
    "views.psnr": ("Synthesized views, PSNR", "{:.2f} dB"),
    "views.ssim": ("Synthesized views, SSIM", "{:.4f}"),
    "flicker.abs_rel": ("Flicker while still", "{:.3%}"),
    "flicker.toggled": ("Pixels that gain or lose depth while still", "{:.2%}"),
    **{f"timing.latency_ms.{rank}": (f"Latency, {rank}", "{:.1f} ms") for rank in ("p50", "p90", "p99", "max")},
    "timing.network_ms.p50": ("Network, p50", "{:.1f} ms"),
    "sgbm.latency_ms": ("SGBM, mean latency", "{:.1f} ms"),
}
_OVER_TIME = {
    "abs_rel": "AbsRel",
    "coverage": "Coverage of the reference",
    "missed_cells": "Missed costmap cells",
    "phantom_cells": "Phantom costmap cells",
    "valid": "Share of pixels with a depth",
    "psnr": "PSNR of the camera left out, dB",
    "flicker": "Flicker",
    "latency_ms": "Latency, ms",
}
_CAPTIONS = {
    "disparity_bad": ", bad pixels {:.2%}",
    "sgbm_bad": ", SGBM {:.2%}",
    "abs_rel": ", AbsRel {:.2%}",
    "coverage": ", coverage {:.1%}",
    "psnr": ", PSNR {:.2f} dB",
}


@dataclass(frozen=True)
class Run:
    """One evaluation's metrics.json, and its rows by input."""

    name: str
    metrics: dict[str, Any]
    rows: Mapping[str, Sequence[Row]]


def _list(items: Iterable[str], kind: str) -> str:
    entries = "".join(f"<li>{escape(item)}</li>" for item in items)
    return entries and f'<ul class="{kind}">{entries}</ul>'


def _table(columns: Mapping[str, dict[str, Any]], always_header: bool = False) -> str:
    header = "<tr><th></th>" + "".join(f"<th>{escape(name)}</th>" for name in columns)
    lines = [header] if always_header or len(columns) > 1 else []
    for metric, (label, form) in _LABELS.items():
        values = [look_up(found, metric) for found in columns.values()]
        if any(value is not None for value in values):
            cells = "".join(f"<td>{'' if value is None else form.format(value)}</td>" for value in values)
            lines.append(f'<tr><th title="{metric}">{label}</th>{cells}')
    return f"<table>{''.join(lines)}</table>"


def _depth_plots(columns: Mapping[str, dict[str, Any]]) -> str:
    def series(table: str, key: str, suffix: str = "") -> dict[str, list[tuple[float, float | None]]]:
        ends = ("from_m", "to_m") if table == "by_distance" else ("from", "to")
        return {
            name + suffix: [
                (sum(part[end] for end in ends) / 2, part[key]) for part in found.get("depth", {}).get(table, ())
            ]
            for name, found in columns.items()
        }

    errors = series("by_distance", "mae") | series("by_distance", "predicted_mae", ": z², from the optics")
    return (
        plot("MAE by distance, m", "distance, m", errors)
        + plot("Coverage by distance", "distance, m", series("by_distance", "coverage"))
        + plot("AbsRel by confidence, before the threshold", "confidence", series("by_confidence", "abs_rel"))
    )


def _plot_reliability(columns: Mapping[str, dict[str, Any]]) -> str:
    series = {
        name: [(row["mean_confidence"], row["within_1px"]) for row in metrics["confidence"]["reliability"]]
        for name, metrics in columns.items()
        if "confidence" in metrics
    }
    ideal = {"calibrated": [(0.0, 0.0), (1.0, 1.0)]} if series else {}
    return plot("Fraction within 1 px, by confidence", "confidence", series | ideal)


def _figures(columns: Mapping[str, dict[str, Any]], over_time: Iterable[str] = ()) -> str:
    plots = "".join(over_time) + _depth_plots(columns) + _plot_reliability(columns)
    band_columns = {
        f"{band.replace(':', ' to ')} m" + f", {name}" * (len(columns) > 1): band_metrics
        for name, metrics in columns.items()
        for band, band_metrics in metrics.get("bands", {}).items()
    }
    bands = f"<h3>By distance band</h3>{_table(band_columns, always_header=True)}" if band_columns else ""
    return f'<div class="figures">{_table(columns)}<div class="plots">{plots}</div></div>{bands}'


def _viewer(exhibit: dict[str, Any]) -> str:
    return (
        f'<div class="field" data-layout="{escape(json.dumps(exhibit["layout"]))}">'
        f'<img hidden alt="" src="{escape(exhibit["mosaic"])}">'
        '<canvas tabindex="0" aria-label="Light field"></canvas><div>'
        "<p>Move the pointer over the picture, or use the arrow keys, to move the viewpoint. "
        "Open the aperture to refocus.</p>"
        '<label>Focus, far to near <input name="focus" type="range" min="0" max="1" step="0.01" value="0.5"></label>'
        '<label>Aperture <input name="aperture" type="range" min="0" max="1" step="0.01" value="0"></label></div></div>'
    )


def _exhibits(outcome: Outcome) -> str:
    parts = [
        f"<h3>Light field of {escape(each['caption'])}</h3>{_viewer(each)}"
        for each in outcome.exhibits
        if "mosaic" in each
    ]
    parts.append("<h3>Worst frames</h3>" * (len(outcome.rows) > 1))
    parts.append(
        "<p>Depth runs from red (near) to blue (far), and is black where unknown. "
        f"Errors run from black to white at {FULL_ERROR:.0%}, "
        "or at three times the limit of a bad pixel; blue has nothing to compare. In an epipolar slice, "
        "each point of the scene should draw a straight line.</p>"
    )
    for each in outcome.exhibits:
        row = outcome.rows[each["frame"]]
        scores = "".join(form.format(row[key]) for key, form in _CAPTIONS.items() if row.get(key) is not None)
        pictures = "".join(
            f'<figure><img alt="" src="{escape(uri)}"><figcaption>{escape(name)}</figcaption></figure>'
            for name, uri in each["pictures"].items()
        )
        parts.append(f'<h4>{escape(each["caption"].capitalize() + scores)}</h4><div class="pictures">{pictures}</div>')
    return "".join(parts)


def _section(outcome: Outcome, runs: Sequence[Run], alone: bool) -> str:
    state = "failed" if outcome.error else "partial" if outcome.damage else ""
    title = f"<h2>{escape(outcome.name)} {state and f'<mark>{state}</mark>'}</h2>"
    if outcome.error:
        return title + _list([outcome.error], "failures")
    # Two runs of one input each are compared even if the inputs' names differ.
    names = {run.name: next(iter(run.rows)) if alone and len(run.rows) == 1 else outcome.name for run in runs}
    columns = {run.name: run.metrics["inputs"].get(names[run.name], {}) for run in runs}
    drops = (f"{count} images dropped, {cause}" for cause, count in outcome.dropped.items())
    over_time = (
        plot(
            label,
            "time, s",
            {run.name: [(row["time_s"], row.get(key)) for row in run.rows.get(names[run.name], ())] for run in runs},
        )
        for key, label in _OVER_TIME.items()
        if len(outcome.rows) > 1 and "scene" not in outcome.rows[0]
    )
    notes = _list([*outcome.problems, *drops], "problems")
    return f"{title}<p>Backend: {escape(outcome.backend)}</p>{notes}{_figures(columns, over_time)}{_exhibits(outcome)}"


def report_html(outcomes: Sequence[Outcome], runs: Sequence[Run]) -> str:
    """The first of ``runs`` is that of the ``outcomes``. Another is set beside it."""
    own = runs[0].metrics
    verdict = '<mark class="passed">passed</mark>' if own["ok"] else "<mark>failed</mark>"
    body = [f"<h1>Evaluation {verdict}</h1>", _list(own["failures"], "failures")]
    for run in runs:
        settings = ", ".join(f"{name} {value}" for name, value in run.metrics["settings"].items())
        body.append(f"<p><b>{escape(run.name)}</b>: {escape(settings)}</p>")
    if len(outcomes) > 1:
        body += [f"<h2>All {len(outcomes)} inputs</h2>", _figures({run.name: run.metrics for run in runs})]
    body += [_section(outcome, runs, len(outcomes) == 1) for outcome in outcomes]
    return page("evaluation", body, Path(__file__).with_suffix(".js").read_text("utf-8"))
