# Depth and a light field from a focal camera that is already publishing.
launch:
  - arg: {name: rig, description: Path of the rig file}
  - let: {name: reconstruction_node, value: focal_stack_node}
  - include: {file: $(find-pkg-share lf_perception)/launch/_reconstruction.launch.yaml}
