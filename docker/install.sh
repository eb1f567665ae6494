#!/usr/bin/env bash
# Usage: install.sh REQUIREMENT...
# Install $ROS_DISTRO in an Ubuntu image, then build the workspace in the current directory as docs/install.md does.
set -eo pipefail
export DEBIAN_FRONTEND=noninteractive

apt-get update
apt-get install -y --no-install-recommends ca-certificates curl python3-venv
keyring=/usr/share/keyrings/ros-archive-keyring.gpg
curl -fsSL -o $keyring https://raw.githubusercontent.com/ros/rosdistro/master/ros.key
source /etc/os-release
echo "deb [signed-by=$keyring] http://packages.ros.org/ros2/ubuntu $UBUNTU_CODENAME main" >/etc/apt/sources.list.d/ros2.list
apt-get update
apt-get install -y --no-install-recommends "ros-$ROS_DISTRO-ros-base" python3-colcon-common-extensions python3-rosdep

source "/opt/ros/$ROS_DISTRO/setup.bash"
rosdep init
rosdep update --rosdistro "$ROS_DISTRO"
rosdep install -y --from-paths src --ignore-src --dependency-types exec
rm -rf /var/lib/apt/lists/*

python3 -m venv --system-site-packages venv
touch venv/COLCON_IGNORE
source venv/bin/activate
# Ubuntu's OpenCV and ROS's messages are built against NumPy 1, whatever version the base image has added.
pip install --no-cache-dir -r src/lf_perception/requirements-ros.txt 'numpy==1.*' "$@"
python -m colcon build --packages-select lf_perception
