"""Line plots as inline SVG. The report's style sheet colours them."""

import math
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

Points = Sequence[tuple[float, float | None]]
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 408, 10, 180
_MOST_POINTS, _MOST_DOTS = 600, 60


def _ticks(low: float, high: float) -> list[float]:
    """Round values that enclose the two."""
    span = high - low or abs(high) or 1
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 5)
    first = math.floor(low / step)
    return [step * count for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """A long series keeps the least and the greatest value of each stretch, so that no spike is lost."""
    stride = math.ceil(2 * len(points) / _MOST_POINTS)
    stretches = (points[start : start + stride] for start in range(0, len(points), stride))
    return [point for part in stretches for point in sorted({pick(part, key=lambda p: p[1]) for pick in (min, max)})]


def plot(title: str, across: str, series: Mapping[str, Points]) -> str:
    """A figure, or nothing if no series has a value. ``across`` names the x axis."""
    known = {name: [(x, y) for x, y in points if y is not None] for name, points in series.items()}
    lines = {(index, name): _thinned(points) for index, (name, points) in enumerate(known.items()) if points}
    if not lines:
        return ""
    every = np.concatenate(list(lines.values()))
    xs, ys = _ticks(every[:, 0].min(), every[:, 0].max()), _ticks(min(every[:, 1].min(), 0), every[:, 1].max())

    def x_px(x: float) -> str:
        return f"{np.interp(x, (xs[0], xs[-1]), (_LEFT, _RIGHT)):.1f}"

    def y_px(y: float) -> str:
        return f"{np.interp(y, (ys[0], ys[-1]), (_BOTTOM, _TOP)):.1f}"

    parts = [f'<path class="grid" d="M{_LEFT} {y_px(y)}H{_RIGHT}"/>' for y in ys]
    parts += [f'<text class="y" x="{_LEFT - 6}" y="{y_px(y)}">{y:g}</text>' for y in ys]
    parts += [f'<text x="{x_px(x)}" y="{_BOTTOM + 16}">{x:g}</text>' for x in xs]
    parts.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 34}">{escape(across)}</text>')
    for (index, _), points in lines.items():
        parts.append(
            f'<polyline class="series{index}" points="{" ".join(f"{x_px(x)},{y_px(y)}" for x, y in points)}"/>'
        )
        parts += [
            f'<circle class="series{index}" cx="{x_px(x)}" cy="{y_px(y)}" r="2.5">'
            f"<title>{x:.4g}: {y:.4g}</title></circle>"
            for x, y in (points if len(points) <= _MOST_DOTS else ())
        ]
    legend = "".join(f'<span class="series{index}">{escape(name)}</span>' for index, name in lines if len(lines) > 1)
    svg = f'<svg viewBox="0 0 424 220" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
    return f'<figure class="plot"><figcaption>{escape(title)}{legend}</figcaption>{svg}</figure>'
