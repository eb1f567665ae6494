#!/usr/bin/env bash
# Usage: install.sh VENV. ROS's wheels lack tf2_msgs, so this generates its one message into their venv.
set -euo pipefail
venv=$(realpath "$1")
export PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv
pip install --quiet catkin_pkg cmake 'empy<4' ros-jazzy-{ament-package,python-cmake-module} \
    ros-jazzy-ament-cmake{,-gmock,-gtest,-include-directories,-pytest,-ros} \
    ros-jazzy-rosidl-{core-generators,default-generators,generator-py,typesupport-fastrtps-c}

# The wheels' CMake files name the Python that they were built with.
include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
find "$venv/share" -name '*.cmake' -exec sed -i -E \
    "s#/opt/python/[^/]+/include/python[0-9.]+#$include#g; s#/opt/python/[^/]+/lib#$venv/lib#g" {} +

build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
cmake -S "$(dirname "$0")" -B "$build" -DCMAKE_PREFIX_PATH="$venv" -DCMAKE_INSTALL_PREFIX="$venv" \
    -DBUILD_TESTING=OFF >/dev/null
cmake --build "$build" --target install >/dev/null
