"""YAML files that people write: typed reading, with the line of each mistake.

Scalars are read from their text, since YAML 1.1 takes ``1e-05`` for a word and ``no`` for a truth value.
"""

import difflib
import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from lf_perception.errors import InputError
from lf_perception.redaction import redact_secrets

MAX_FILE_BYTES = 128 * 1024
_KEPT_CHARACTERS = 160


@dataclass(frozen=True)
class Field:
    """A value, and where it stands."""

    node: yaml.Node
    path: Path
    name: str

    def error(self, problem: str) -> InputError:
        """An error that points at this value."""
        detail = redact_secrets(f"{self.name or 'top level'}: {problem}")
        if len(detail) > 2 * _KEPT_CHARACTERS:  # It quotes a long value. The remedy is at its end.
            detail = f"{detail[:_KEPT_CHARACTERS]} ... {detail[-_KEPT_CHARACTERS:]}"
        return InputError(f"{self.path}, line {self.node.start_mark.line + 1}, {detail}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Point errors from the block at this value."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None

    def _pairs(self, depth: int = 0) -> dict[str, yaml.Node]:
        if not isinstance(self.node, yaml.MappingNode) or depth > 3:
            raise self.error("expected 'key: value' lines here. Check the indentation, and the space after each colon.")
        own: dict[str, yaml.Node] = {}
        for key, value in self.node.value:
            word = Field(key, self.path, self.name)
            if word.text().lower() in own:
                raise word.error(f"the key '{word.text()}' appears twice. Keep one.")
            own[word.text().lower()] = value
        if "<<" not in own:
            return own
        return Field(own.pop("<<"), self.path, self.name)._pairs(depth + 1) | own

    def mapping(self, required: Sequence[str] = (), optional: Sequence[str] | None = ()) -> dict[str, "Field"]:
        """The values by lower-case key. Any other key is an error, unless ``optional`` is None."""
        known = [*required, *(optional or ())]
        fields = {key: Field(node, self.path, f"{self.name}.{key}".lstrip(".")) for key, node in self._pairs().items()}
        for key, value in fields.items():
            if key not in known and optional is not None:
                guess = "".join(f" Did you mean '{word}'?" for word in difflib.get_close_matches(key, known, 1))
                raise value.error(f"unknown key.{guess} The keys here are {', '.join(known)}.")
        if missing := [key for key in required if key not in fields]:
            raise self.error(f"add the missing {' and '.join(missing)}.")
        return fields

    def items(self) -> list["Field"]:
        """The entries of a list."""
        if not isinstance(self.node, yaml.SequenceNode):
            raise self.error("expected a list, in [square, brackets] or as '- ' lines.")
        return [Field(node, self.path, f"{self.name}[{index}]") for index, node in enumerate(self.node.value)]

    def text(self) -> str:
        """A word or phrase."""
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value.strip():
            raise self.error("expected a single value.")
        return str(self.node.value).strip()

    def boolean(self) -> bool:
        """Return the value of true or false, in any letter case."""
        if self.text().lower() not in ("true", "false"):
            raise self.error(f"'{self.text()}' must be true or false.")
        return self.text().lower() == "true"

    def number(self, infinite: bool = False) -> float:
        """A number, finite unless ``infinite`` allows otherwise."""
        text = self.text()
        try:
            value = float(text.lower().replace(".inf", "inf"))
        except ValueError:
            value = math.nan
        if math.isnan(value) or (math.isinf(value) and not infinite):
            raise self.error(
                f"'{text}' is not a finite number. Write it like 0.06, with no unit, and put commas between numbers."
            )
        return value

    def numbers(self, meaning: str, infinite: bool = False) -> tuple[float, ...]:
        """One number for each comma-separated name in ``meaning``."""
        items = self.items()
        if len(items) != meaning.count(",") + 1:
            raise self.error(
                f"expected [{meaning}], but there are {len(items)} values. Decimals take a point, not a comma."
            )
        return tuple(item.number(infinite) for item in items)


def read_small_file(path: Path) -> bytes:
    """Return the content of a file of up to ``MAX_FILE_BYTES``."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 1024} KiB. Is it the right file?")
    return content


def read_yaml(path: Path) -> Field:
    """The file's top-level value."""
    return parse_yaml(read_small_file(path), path)


def parse_yaml(content: bytes, path: Path) -> Field:
    """Return the top-level value of ``content``, which was read from ``path``."""
    try:
        # Text pasted from a web page brings non-breaking spaces, and OpenCV writes a first line that is not YAML.
        node = yaml.compose(content.replace("\xa0".encode(), b" ").replace(b"%YAML:", b"#"), yaml.BaseLoader)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Is it the right file?") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(
            f"{path}, line {line}: not valid YAML ({error.problem}). Indent with spaces, and close each bracket."
        ) from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not text ({str(error).splitlines()[0]}). Save it as UTF-8.") from error
    if node is None:
        raise InputError(f"{path} is empty.")
    return Field(node, path, "")


def yaml_text(document: dict[str, object]) -> str:
    """Keys in their order, and lists of numbers on one line."""
    plain = json.loads(json.dumps(document))  # Without tuples, NumPy's types or aliases.
    return yaml.safe_dump(plain, sort_keys=False, default_flow_style=None, allow_unicode=True, width=1000)
