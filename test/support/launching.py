"""Launch files, resolved into the commands that they stand for, as ROS's launch has no wheel."""

import os
import re
import shlex
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from support.ros import node_command
from support.scenes import ROOT

_PARAMETER_DIRECTORY = TemporaryDirectory()


def resolve(text, values, environment=None):
    substitutions = {
        "find-pkg-share": lambda package: str(ROOT),
        "exec-in-pkg": lambda executable, package: executable,
        "var": values.__getitem__,
        "env": (environment or {"ROS_DISTRO": os.environ.get("ROS_DISTRO", "jazzy")}).get,
        "eval": eval,
    }
    while match := re.search(r"""\$\(((?:[^()"$]|"[^"$]*")*)\)""", text):
        name, *words = shlex.split(match[1])
        text = text.replace(match[0], substitutions[name](*words))
    return text


def join_namespace(values, namespace):
    return str(Path(values.get("ros_namespace", "/"), namespace))


def build_node_command(fields, values, environment):
    def expand(text):
        return resolve(text, values, environment)

    executable, namespace = expand(fields["exec"]), join_namespace(values, expand(fields["namespace"]))
    assert f"{executable} = " in (ROOT / "setup.py").read_text()
    command = node_command(executable, namespace, **values.get("global_params", {}))
    for entry in fields["param"]:
        if "from" in entry:
            command += ["--params-file", expand(entry["from"])]
        else:
            # As launch_ros does: a file for each value, under the node's full name if that is known.
            node_key = str(Path(namespace, expand(fields["name"]))) if "name" in fields else "/**"
            parameters = {expand(entry["name"]): yaml.safe_load(expand(str(entry["value"])))}
            path = Path(_PARAMETER_DIRECTORY.name, f"{uuid.uuid4()}.yaml")
            path.write_text(yaml.safe_dump({node_key: {"ros__parameters": parameters}}))
            command += ["--params-file", str(path)]
    return command


def walk_actions(actions, values, environment):
    """Yield the kind, fields and launch configurations of each node and executable."""
    for [(kind, fields)] in map(dict.items, actions):
        if kind == "let" or (kind == "arg" and fields["name"] not in values):
            values[fields["name"]] = resolve(fields["value" if kind == "let" else "default"], values, environment)
        elif kind == "push-ros-namespace":
            values["ros_namespace"] = join_namespace(values, resolve(fields["namespace"], values, environment))
        elif kind == "group":
            yield from walk_actions(fields, dict(values), environment)
        elif kind == "include":
            included = yaml.safe_load((ROOT / resolve(fields["file"], values, environment)).read_text())["launch"]
            given = {arg["name"]: resolve(arg["value"], values, environment) for arg in fields.get("arg", ())}
            declared = [entry["arg"] for entry in included if "arg" in entry]
            assert {arg["name"] for arg in declared if "default" not in arg} <= given.keys()
            values.update(given)
            yield from walk_actions(included, values, environment)
        elif kind != "arg":
            yield kind, fields, values


def list_processes(path, values, environment=None):
    """Yield each process's kind, command, added environment, and whether it respawns."""
    for kind, fields, scope in walk_actions(yaml.safe_load(path.read_text())["launch"], values, environment):
        if kind == "node":
            command = build_node_command(fields, scope, environment)
        else:
            command = shlex.split(resolve(fields["cmd"], scope, environment))
        added = {resolve(each["name"], scope): resolve(each["value"], scope) for each in fields["env"]}
        yield kind, command, added, resolve(fields.get("respawn", "false"), scope) == "true"


def launches(path, values):
    """Each node's command and environment."""
    return [(command, added) for kind, command, added, _ in list_processes(path, values) if kind == "node"]
