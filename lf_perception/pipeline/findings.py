"""What a check has to say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum


class Level(IntEnum):
    """As in REP 107."""

    OK = 0
    WARN = 1
    ERROR = 2


@dataclass(frozen=True)
class Finding:
    """What is wrong and how to fix it, with figures."""

    level: Level = Level.OK
    message: str = "OK"
    values: Mapping[str, object] = field(default_factory=dict)


def summary(findings: Mapping[str, Finding]) -> dict[str, object]:
    """For a command to print. ``ok`` is false, and the command's status 1, if any is an error."""
    parts = {name: {"level": f.level.name, "message": f.message, **f.values} for name, f in findings.items()}
    return {"ok": all(finding.level < Level.ERROR for finding in findings.values()), "checks": parts}
