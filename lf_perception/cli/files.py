"""Guarding files that a user may not want to lose."""

from collections.abc import Iterable
from pathlib import Path

from lf_perception.errors import InputError


def check_free(paths: Iterable[Path], force: bool) -> None:
    """Call it before the work, so that a refusal wastes none."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file's name as --out.")
        if path.exists() and not force:
            raise InputError(f"{path} exists. Choose another --out, or add --force to replace it.")
