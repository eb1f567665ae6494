"""The frame of every report: one HTML page that needs no other file and no network."""

from collections.abc import Iterable
from pathlib import Path

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def page(title: str, body: Iterable[str], script: str = "") -> str:
    """The parts of ``body`` are HTML, in which users' text has been escaped."""
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><title>lf_perception {title}</title>'
        f"<style>{Path(__file__).with_name('report.css').read_text('utf-8')}</style><body>{''.join(body)}"
        f"<script>{script}</script></body></html>\n"
    )
