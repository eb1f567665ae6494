#!/usr/bin/env bash
# Run a command in the workspace's environment.
source /opt/robot_ws/install/setup.bash
exec "$@"
