"""Dense light fields and metric depth from sparse camera arrays and focal stacks."""

import argparse
import io
import json
import logging
import re
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NoReturn

from lf_perception import __version__
from lf_perception.cli import (
    bench,
    build,
    calibrate,
    demo,
    design,
    doctor,
    evaluate,
    experiment,
    reconstruct,
    record,
    rig_check,
    rig_export,
    rig_import,
    simulate,
    train,
)
from lf_perception.errors import LfpError

_COMMANDS = {
    "demo": demo,
    "reconstruct": reconstruct,
    "calibrate": calibrate,
    "record": record,
    "simulate": simulate,
    "evaluate": evaluate,
    "design": design,
    "train": train,
    "experiment": experiment,
    "build": build,
    "bench": bench,
    "doctor": doctor,
}
_RIG_COMMANDS = {"import": rig_import, "check": rig_check, "export": rig_export}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # Also -1e-3 and -1,2, which argparse takes for options.

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See '{self.prog} --help'.\n")


def _add_commands(parent: argparse.ArgumentParser, modules: Mapping[str, ModuleType]) -> Any:
    commands = parent.add_subparsers(required=True, metavar="COMMAND")
    for name, module in modules.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.declare(command)
        command.add_argument("--json", action="store_true", help="print the results as JSON")
        command.set_defaults(run=module.run)
    return commands


def parser() -> argparse.ArgumentParser:
    """Each command's module declares its own arguments and returns its figures."""
    top = _Parser(prog="lfp", description=__doc__)
    top.add_argument("--version", action="version", version=__version__)
    _add_commands(_add_commands(top, _COMMANDS).add_parser("rig", help="Import, check or export a rig."), _RIG_COMMANDS)
    return top


def _show(figures: Mapping[str, Any], indent: str = "") -> None:
    for name, value in figures.items():
        if isinstance(value, Mapping):
            print(f"{indent}{name}:")
            _show(value, indent + "  ")
        else:
            print(f"{indent}{name}: {float(f'{value:.4g}') if isinstance(value, float) else value}")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Results go to standard output, and progress and errors to standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A camera's name need not fit the locale's encoding.
    arguments = parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    try:
        figures = arguments.run(arguments)
    except (LfpError, OSError) as error:
        print(f"lfp: {error}", file=sys.stderr)
        return 1
    except UnicodeEncodeError as error:
        print(f"lfp: {error.object[:200]!a} cannot be encoded as {error.encoding}. Set PYTHONUTF8=1.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    if figures and arguments.json:
        print(json.dumps(figures, indent=2))
    elif figures:
        _show(figures)
    return 1 if figures and figures.get("ok") is False else 0
