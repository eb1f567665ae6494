from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

from support.scenes import ROOT

# Each resolves in ros/rosdistro for Humble, Jazzy, Kilted and Lyrical. Check a key there before adding it:
# python3-zstandard, for example, is null on Ubuntu 22.04, and stops `rosdep install`.
PORTABLE_ROSDEP_KEYS = {
    *(f"{name}_msgs" for name in ("diagnostic", "geometry", "lifecycle", "sensor", "std", "stereo", "tf2")),
    *(f"python3-{name}" for name in ("hypothesis", "numpy", "opencv", "pil", "pytest", "yaml")),
    *("builtin_interfaces", "launch_ros", "launch_yaml", "rcl_interfaces", "rclpy"),
    *("ros2bag", "ros2launch", "ros2run", "rosbag2_storage_mcap"),
}


def read_requirements():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def test_rosdep_keys_resolve_on_every_distribution_and_include_mcap():
    keys = {element.text for element in ElementTree.parse(ROOT / "package.xml").iter() if "depend" in element.tag}
    assert keys <= PORTABLE_ROSDEP_KEYS
    assert "rosbag2_storage_mcap" in keys


def test_requirements_upgrade_only_the_ubuntu_22_04_libraries_that_are_too_old():
    versions = {"numba": "0.55.1", "numpy": "1.21.5", "pillow": "9.0.1", "pyyaml": "5.4.1", "tqdm": "4.57.0"}
    specifiers = {requirement.name: requirement.specifier for requirement in read_requirements()}
    assert {name for name, version in versions.items() if version not in specifiers[name]} == {"numba", "numpy", "tqdm"}
    assert "1.26.4" in specifiers["numpy"]
    assert not any("opencv" in name for name in specifiers)


@pytest.mark.parametrize(
    ("kernel_release", "expected"),
    [
        ("5.15.148-tegra", ["==12.*"]),
        ("5.15.148-rt-tegra", ["==12.*"]),
        ("6.8.12-tegra", ["==13.*"]),
        ("5.15.0-91", []),
    ],
)
def test_cuda_bindings_match_the_jetpack_release(kernel_release, expected):
    assert expected == [
        str(requirement.specifier)
        for requirement in read_requirements()
        if requirement.name == "cuda-bindings" and requirement.marker.evaluate({"platform_release": kernel_release})
    ]
