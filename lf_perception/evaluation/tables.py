"""A run's results as metrics.json and frames.csv."""

import csv
import io
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lf_perception.errors import InputError
from lf_perception.evaluation.gates import Gate
from lf_perception.evaluation.outcome import COLUMNS, Outcome, Row, figures

METRICS_FILE, FRAMES_FILE, REPORT_FILE = "metrics.json", "frames.csv", "report.html"
FORMAT = "lfp-evaluation-1"
_TEXT = ("input", "left_out", "scene", "dataset")


def metrics(outcomes: Sequence[Outcome], gate: Gate, settings: dict[str, Any]) -> dict[str, Any]:
    """The figures of all inputs together, and of each."""
    inputs, failures = {}, []
    for outcome in outcomes:
        found = figures([outcome])
        breaches = gate.find_failures(outcome, found, len(outcomes))
        failures += [f"{outcome.name}: {breach}" for breach in breaches]
        inputs[outcome.name] = {
            "ok": not breaches,
            "error": outcome.error or None,
            "problems": outcome.problems,
            "backend": outcome.backend,
            **found,
        }
    return {
        "format": FORMAT,
        "ok": not failures,
        "failures": failures,
        **figures(outcomes),
        "settings": settings,
        "inputs": inputs,
    }


def _as_text(value: str) -> str:
    """A spreadsheet reads what starts with an apostrophe as it stands, and not as a formula, date or number."""
    return value if value[:1].isalpha() else f"'{value}"


def frames_csv(outcomes: Sequence[Outcome]) -> str:
    """One row for each frame."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for outcome in outcomes:
        for row in outcome.rows:
            cells = {"input": outcome.name} | {
                key: f"{value:.7g}" if isinstance(value, float) else value for key, value in row.items()
            }
            writer.writerow(cells | {key: _as_text(cells[key]) for key in _TEXT if key in cells})
    return text.getvalue()


def read_metrics(folder: Path) -> dict[str, Any]:
    """An earlier run's."""
    try:
        found: dict[str, Any] = json.loads((folder / METRICS_FILE).read_bytes())
        if found["format"] == FORMAT:
            return found
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{folder} has no {METRICS_FILE} from 'lfp evaluate'. Give an earlier run's --out.")


def read_rows(folder: Path) -> dict[str, list[Row]]:
    """An earlier run's numbers for each frame, by input."""
    rows: dict[str, list[Row]] = {}
    try:
        with (folder / FRAMES_FILE).open(encoding="utf-8-sig", newline="") as file:
            for cells in csv.DictReader(file):
                numbers = {key: float(cells[key]) for key in COLUMNS if cells.get(key) and key not in _TEXT}
                numbers["time_s"] = float(cells["time_s"])
                rows.setdefault(cells["input"].removeprefix("'"), []).append(
                    {k: v for k, v in numbers.items() if math.isfinite(v)}
                )
    except (ValueError, KeyError, csv.Error) as error:
        raise InputError(f"{folder / FRAMES_FILE} has been changed ({error!r}). Run that evaluation again.") from error
    return rows
