import pwd
import shlex
from types import SimpleNamespace

import pytest
import rclpy
import yaml

from lf_perception.cli.dds_checks import check_dds_profile, check_service_user, get_profile_setting
from lf_perception.pipeline.findings import Level

from support.launching import launches, list_processes
from support.scenes import ROOT

OLD_VARIABLE, NEW_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
REQUIRED_ARGUMENTS = {"rig": "rig.yaml", "bag": "bag", "out": "out"}


def start_node(kind, **arguments):
    """Return the namespace and the parameters that rclpy takes from the launch file's command."""
    [(command, _)] = launches(ROOT / f"launch/{kind}.launch.yaml", REQUIRED_ARGUMENTS | arguments)
    context = rclpy.Context()
    rclpy.init(args=command, context=context)
    node = rclpy.create_node(f"{kind}_node", context=context, automatically_declare_parameters_from_overrides=True)
    result = node.get_namespace(), {name: each.value for name, each in node.get_parameters_by_prefix("").items()}
    node.destroy_node()
    context.shutdown()
    return result


@pytest.mark.parametrize("kind", ["camera_array", "focal_stack"])
def test_an_argument_overrides_the_file_which_overrides_the_parent(kind):
    parent = {"ros_namespace": "/robot", "global_params": {"preset": "paper", "use_sim_time": True, "width": 320}}
    namespace, parameters = start_node(kind, **parent)
    assert namespace == "/robot"
    assert parameters.items() >= parent["global_params"].items()

    namespace, parameters = start_node(
        kind, **parent, namespace="front", params=str(ROOT / f"config/{kind}.yaml"), preset="quality"
    )
    assert (namespace, parameters["preset"], parameters["width"]) == ("/robot/front", "quality", 0)


def test_recording_follows_a_parents_namespace():
    arguments = REQUIRED_ARGUMENTS | {"ros_namespace": "/robot", "namespace": "front"}
    [(_, command, _, _)] = list_processes(ROOT / "launch/record.launch.yaml", arguments)
    assert shlex.join(command) == "lfp record --rig rig.yaml --out out --namespace /robot/front"


def test_the_live_nodes_respawn_and_nav2_waits_for_no_bond():
    processes = list_processes(ROOT / "launch/live.launch.yaml", dict(REQUIRED_ARGUMENTS))
    assert [respawns for *_, respawns in processes] == [True, True]
    [manager] = yaml.safe_load((ROOT / "config/nav2_lifecycle_manager.yaml").read_text()).values()
    assert repr(manager["ros__parameters"]["bond_timeout"]) == "0.0"  # Nav2 refuses an integer.


@pytest.fixture
def set_environment(monkeypatch):
    def set_variables(**variables):
        for name in (OLD_VARIABLE, NEW_VARIABLE, "ROS_LOCALHOST_ONLY", "RMW_IMPLEMENTATION"):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


@pytest.mark.parametrize(
    ("distribution", "localhost_only", "variable", "file_name"),
    [
        ("humble", "0", OLD_VARIABLE, "fastdds.xml"),
        ("humble", "1", OLD_VARIABLE, "fastdds_localhost.xml"),
        ("jazzy", "1", OLD_VARIABLE, "fastdds.xml"),
        ("kilted", "0", NEW_VARIABLE, "fastdds.xml"),
        ("lyrical", "0", NEW_VARIABLE, "fastdds.xml"),
    ],
)
def test_launch_and_doctor_agree_on_the_dds_profile(set_environment, distribution, localhost_only, variable, file_name):
    environment = {"ROS_DISTRO": distribution, "ROS_LOCALHOST_ONLY": localhost_only}
    expected_path = ROOT / "config" / file_name
    for path in ROOT.glob("launch/[a-z]*.launch.yaml"):
        arguments = REQUIRED_ARGUMENTS | {"left": "left", "right": "right"}
        for _, _, added, _ in list_processes(path, arguments, environment):
            assert {name: value for name, value in added.items() if "FAST" in name} == {variable: str(expected_path)}
    set_environment(**environment, **{variable: str(expected_path)})
    assert (get_profile_setting()[0], get_profile_setting()[1].name) == (variable, file_name)
    assert check_dds_profile().level == Level.OK


@pytest.mark.parametrize(
    ("environment", "variable", "expected"),
    [
        ({"ROS_DISTRO": "jazzy"}, NEW_VARIABLE, f"ignore {NEW_VARIABLE}"),
        ({"ROS_DISTRO": "kilted"}, OLD_VARIABLE, f"deprecates {OLD_VARIABLE}"),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"}, OLD_VARIABLE, "opens every network interface"),
    ],
)
def test_doctor_names_a_profile_that_the_release_mishandles(set_environment, environment, variable, expected):
    set_environment(**environment, **{variable: str(ROOT / "config/fastdds.xml")})
    assert expected in check_dds_profile().message


def test_doctor_warns_until_the_services_user_lingers(tmp_path, monkeypatch):
    monkeypatch.setattr(pwd, "getpwnam", lambda name: SimpleNamespace(pw_uid=1000, pw_name=name))
    assert check_service_user(tmp_path).level == Level.OK
    (tmp_path / "etc/systemd/system").mkdir(parents=True)
    (tmp_path / "etc/systemd/system/lf_perception.service").symlink_to(ROOT / "config/lf_perception.service")
    assert "loginctl enable-linger robot" in check_service_user(tmp_path).message
    (tmp_path / "var/lib/systemd/linger/robot").mkdir(parents=True)
    assert check_service_user(tmp_path).level == Level.OK
