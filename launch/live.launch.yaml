# From cameras to depth. It takes the arguments of both files that it includes.
launch:
  - arg: {name: rig, description: Path of the rig file}
  - arg: {name: params, default: $(find-pkg-share lf_perception)/config/free_running.yaml, description: Parameter file}
  - arg: {name: respawn, default: "true", description: Restart a node that exits}

  - include:
      file: $(find-pkg-share lf_perception)/launch/capture.launch.yaml
      arg: [{name: rig, value: $(var rig)}]
  - include:
      file: $(find-pkg-share lf_perception)/launch/camera_array.launch.yaml
      arg: [{name: rig, value: $(var rig)}]
