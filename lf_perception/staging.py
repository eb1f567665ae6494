"""Writing output files so that a failure leaves the earlier ones unchanged.

Files are written to a hidden directory inside the output directory, and renamed once all of them are complete.
The output directory itself is never replaced, so it may be a mount point, a symbolic link or the working directory.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lf_perception.errors import OutputError

STAGING_PREFIX = ".lfp-staging-"


def _make_error(path: Path, error: OSError) -> OutputError:
    return OutputError(
        f"{path} cannot be written: {error.strerror or error}. Nothing was replaced. "
        "Check the free space and the permissions there."
    )


class StagingArea:
    """The files that will replace those of ``output_directory``."""

    def __init__(self, root: Path, output_directory: Path) -> None:
        self.root, self._output_directory = root, output_directory
        """``root`` has the name of ``output_directory``, and does not exist before the first write."""

    def write_file(self, name: str, writer: Callable[..., object], *arguments: Any) -> None:
        """Call ``writer(path, *arguments)`` for the staged file ``name``. Several threads may call this at once."""
        try:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            writer(self.root / name, *arguments)
        except OSError as error:
            raise _make_error(self._output_directory / name, error) from error


def _commit_files(root: Path, output_directory: Path, obsolete_paths: Iterable[Path], backup_directory: Path) -> None:
    moves = {output_directory / path.relative_to(root): path for path in sorted(root.rglob("*")) if path.is_file()}
    for target, staged in moves.items():
        with staged.open("rb") as file:
            os.fsync(file.fileno())  # Some file systems report a full disk only here.
        if target.is_dir():
            raise OutputError(f"{target} is a directory, and a file of that name is to be written. Move it away.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # The target may not exist, and FAT has no modes.
            shutil.copymode(target, staged)
    replaced_paths = {*moves, *obsolete_paths}
    with ExitStack() as rollback:
        # A single rename is atomic by itself, and needs no backup.
        for index, path in enumerate(filter(os.path.lexists, replaced_paths) if len(replaced_paths) > 1 else ()):
            rollback.callback(path.replace(backup_directory / f"{index}.backup").replace, path)
        for target, staged in moves.items():
            staged.replace(target)
            if len(replaced_paths) > 1:
                rollback.callback(target.unlink)
        rollback.pop_all()


@contextmanager
def stage_outputs(output_directory: Path, obsolete_paths: Iterable[Path] = ()) -> Iterator[StagingArea]:
    """If the block succeeds, move its files into ``output_directory`` and delete ``obsolete_paths``.

    Raises:
        OutputError: If a write fails. No file in ``output_directory`` has then changed.
    """
    is_new = not output_directory.exists()
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=STAGING_PREFIX, dir=output_directory) as temporary_directory:
            root = Path(temporary_directory, output_directory.resolve().name or "root")
            yield StagingArea(root, output_directory)
            _commit_files(root, output_directory, obsolete_paths, Path(temporary_directory))
    except OSError as error:
        raise _make_error(output_directory, error) from error
    finally:
        if is_new:
            with suppress(OSError):  # It is empty only after a failure.
                output_directory.rmdir()


def write_text_files(output_directory: Path, texts: Mapping[str, str], obsolete_paths: Iterable[Path] = ()) -> None:
    """Write each of ``texts`` as UTF-8 under its file name: all of them, or none."""
    with stage_outputs(output_directory, obsolete_paths) as staging:
        for name, text in texts.items():
            staging.write_file(name, Path.write_text, text, "utf-8")
