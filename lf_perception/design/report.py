"""A design and its studies, as figures and as a page."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from html import escape
from typing import Any

import numpy as np

from lf_perception.design.advice import Advice, Tried
from lf_perception.design.trial import ROOMS
from lf_perception.evaluation.pages import page
from lf_perception.evaluation.plots import plot

_SWEEPS = {
    "aperture": ("Aperture", "width, in views"),
    "resolution": ("Sensor resolution", "side of the block that one pixel stands for"),
    "planes": ("Number of planes", "planes"),
}


def _figures(tried: Tried) -> dict[str, Any]:
    return {
        "camera": tried.candidate.name,
        "predicted_error_percent": tried.predicted_percent,
        "simulated_error_percent": tried.simulated_percent if tried.trial.distances_m else None,
        "coverage_percent": 100 * tried.trial.coverage,
        "meets_demand": not tried.fault,
    }


def reason(advice: Advice) -> str:
    """Why the demand cannot be met, and what can. Empty if it can."""
    nearest = advice.chosen
    if not nearest.fault:
        return ""
    reach = nearest.holds_to_m
    partly = (
        f" It keeps the error allowed up to {reach:.3g} m."
        if reach and reach < 0.999 * nearest.demand.range_m[1]
        else ""
    )
    camera = nearest.candidate.name
    return f"No camera within these limits meets the demand. The nearest has {camera}, but {nearest.fault}.{partly}"


def advice_figures(advice: Advice) -> dict[str, Any]:
    """For design.json."""
    return {
        "demand": asdict(advice.chosen.demand),
        "design": _figures(advice.chosen) | {"demo_error_percent": advice.demo_error_percent},
        "candidates": [_figures(each) | {"fault": each.fault} for each in advice.tried],
    }


def _table(heads: Iterable[str], rows: Iterable[tuple[str, ...]], chosen: int = -1) -> str:
    """Cells are set left unless they end as a number does."""

    def cells(tag: str, texts: Iterable[str]) -> str:
        return "".join(
            f'<{tag} class="{"" if text[-1:] in "%0123456789" else "text"}">{escape(text)}</{tag}>' for text in texts
        )

    lines = (f'<tr class="{"chosen" * (index == chosen)}">{cells("td", row)}' for index, row in enumerate(rows))
    return f"<table><tr>{cells('th', heads)}{''.join(lines)}</table>"


def _camera(advice: Advice, rig_name: str) -> list[str]:
    chosen, demand = advice.chosen, advice.chosen.demand
    (near_m, far_m), (width, height) = demand.range_m, demand.size
    verdict = "<mark>not possible</mark>" if chosen.fault else '<mark class="passed">found</mark>'
    rows = [
        (
            each.candidate.name,
            f"{each.predicted_percent:.2f}%",
            f"{each.simulated_percent:.2f}%" if each.trial.distances_m else "no depth",
            f"{each.trial.coverage:.0%}",
            f"No: {each.fault}." if each.fault else "Yes",
        )
        for each in advice.tried
    ]
    rows += [
        (family, "", "", "", "No: its blur or parallax could not be read over this range.")
        for family in advice.unbuildable
    ]
    distances = np.linspace(near_m, far_m, 80).tolist()
    curves = {
        "from the optics": [(z, chosen.candidate.error_percent(z)) for z in distances],
        "simulated": [(z, chosen.trial.error_percent(z)) for z in chosen.trial.distances_m],
        "allowed": [(z, demand.error_percent) for z in distances],
    }
    expected = (
        f" It should print a mean error of about {advice.demo_error_percent:.2g}%." if advice.demo_error_percent else ""
    )
    return [
        f"<h2>The camera {verdict}</h2>",
        f"<p>Asked for: {near_m:g} to {far_m:g} m within {demand.error_percent:g}%, "
        f"over {demand.coverage_percent:g}% of a view "
        f"{demand.fov_deg:g}° wide, at {width}x{height}.</p>",
        f"<p><b>{escape(reason(advice) or 'Build ' + chosen.candidate.name + '.')}</b></p>",
        f"<p>Try it with <code>lfp demo --rig {rig_name}</code>.{expected}</p>",
        _table(
            ("Camera", "From the optics", "Simulated", "Coverage", "Meets the demand"), rows, advice.tried.index(chosen)
        ),
        "<p>Errors are the mean error of the depth, at the distance where that is greatest. "
        f"Each camera was simulated in {ROOMS} "
        "textured rooms, with exact calibration. Blank or glossy things, "
        "dim light and a drifting calibration will add to them.</p>",
        f'<div class="plots">{plot("Error of the design, %", "distance, m", curves)}</div>',
    ]


def _studies(studies: Mapping[str, Any]) -> list[str]:
    scenes, labelled = (
        each if isinstance(each, str) else ", ".join(each) for each in (studies["scenes"], studies["model_labelled"])
    )
    plots = [
        plot(
            f"{title}: RMSE, px",
            across,
            {label: [(float(x), y) for x, y in line.items()] for label, line in studies[name].items()},
        )
        for name, (title, across) in _SWEEPS.items()
    ]
    for key, title in (("rmse_m", "RMSE by distance, m"), ("median_m", "Median error by distance, m")):
        lines = {
            name: list(zip(found["distances_m"], found[key], strict=True))
            for name, found in studies["distance"].items()
        }
        plots.append(plot(title, "distance, m", lines))
    rows = (
        (
            name,
            f"{rmse:.3f}",
            *(
                f"{studies['distance'][name][key]:.1f}" if name in studies["distance"] else ""
                for key in ("rmse_power", "median_power")
            ),
        )
        for name, rmse in studies["stack_against_light_field"].items()
    )
    return [
        "<h2>Studies</h2>",
        f"<p>Scenes: {escape(scenes)}. Errors are of dense disparity, "
        "in pixels per step of the light field's grid.</p>",
        f"<p>{escape(labelled)}: no true disparity, so the reference is model-labelled, from nine views. "
        "That favours the light field.</p>" * bool(labelled),
        f'<div class="plots">{"".join(plots)}</div>',
        "<h3>Focal stack against light field</h3>",
        _table(("Input and model", "RMSE, px", "Power of distance: RMSE", "Power of distance: median"), rows),
    ]


def report_html(advice: Advice | None, studies: Mapping[str, Any] | None, rig_name: str) -> str:
    """Either part may be absent."""
    return page(
        "design",
        [
            "<h1>Camera design</h1>",
            *(_camera(advice, rig_name) if advice else ()),
            *(_studies(studies) if studies else ()),
        ],
    )
