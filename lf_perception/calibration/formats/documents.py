"""Calibration files as ``Field`` trees, whatever their syntax: YAML, JSON, OpenCV's XML, KITTI's text or oST."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree import ElementTree

import yaml

from lf_perception.errors import InputError
from lf_perception.geometry.yaml_fields import Field, parse_yaml, read_small_file

_KITTI_LINE = re.compile(r"^[ \t]*(?:[SKDRTP]_(?:rect_)?\d\d|P\d)[ \t]*:[ \t]*[-+]?\d", re.IGNORECASE | re.MULTILINE)
_OST_KEYS = {
    "width": "image_width",
    "height": "image_height",
    "camera matrix": "camera_matrix",
    "distortion": "distortion_coefficients",
    "rectification": "rectification_matrix",
    "projection": "projection_matrix",
}

_Entry = tuple[int, str, str]
"""Line index, key and value."""


def _build_document(path: Path, entries: Iterable[_Entry], first_line_index: int = 0) -> Field:
    def make_mark(line_index: int) -> yaml.Mark:
        return yaml.Mark(str(path), 0, line_index, 0, None, 0)

    pairs = [tuple(yaml.ScalarNode("", text, make_mark(index)) for text in texts) for index, *texts in entries]
    return Field(yaml.MappingNode("", pairs, make_mark(first_line_index)), path, "")


def _parse_xml(path: Path, text: str) -> Field:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not valid OpenCV XML ({error}). Write it again with cv::FileStorage.") from None
    entries = (
        (text.partition(f"<{node.tag}")[0].count("\n"), node.tag, node.findtext("data") or node.text or "")
        for node in root
    )
    return _build_document(path, entries)


def _parse_kitti(path: Path, lines: list[str]) -> Field:
    parts = [(index, *line.partition(":")) for index, line in enumerate(lines)]
    return _build_document(path, ((index, key, value) for index, key, colon, value in parts if colon and key.strip()))


def _parse_ost(path: Path, lines: list[str]) -> list[Field]:
    """Return a document for each ``[image]`` section, with the keys of a ROS camera YAML."""
    cameras: list[tuple[int, list[_Entry]]] = []
    for index, line in enumerate(" ".join(line.split()) for line in lines):
        if line.lower() == "[image]":
            cameras.append((index, []))
        elif not (line and cameras):
            continue
        elif line.startswith("["):
            cameras[-1][1].append((index, "camera_name", line.strip("[]").rpartition("/")[2]))
        elif line[0].isalpha() or not cameras[-1][1]:
            cameras[-1][1].append((index, _OST_KEYS.get(line.lower(), line), ""))
        else:
            key_index, key, value = cameras[-1][1].pop()
            cameras[-1][1].append((key_index, key, f"{value} {line}"))
    return [_build_document(path, entries, index) for index, entries in cameras]


def read_documents(path: Path) -> list[Field]:
    """Return the file's top-level mapping, or one for each camera of an oST file."""
    content = read_small_file(path)
    text = content.decode("utf-8-sig", errors="replace")
    if text.lstrip().startswith("<"):
        return [_parse_xml(path, text)]
    lines = [line.partition("#")[0] for line in text.splitlines()]
    if _KITTI_LINE.search(text):
        return [_parse_kitti(path, lines)]
    return _parse_ost(path, lines) or [parse_yaml(content, path)]
