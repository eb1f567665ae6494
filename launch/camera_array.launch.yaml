# Depth and a light field from cameras that are already publishing.
launch:
  - arg: {name: rig, description: Path of the rig file}
  - let: {name: reconstruction_node, value: camera_array_node}
  - include: {file: $(find-pkg-share lf_perception)/launch/_reconstruction.launch.yaml}
