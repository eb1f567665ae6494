# Open a rig's cameras and publish their images. The rig need not be calibrated yet.
launch:
  - arg: {name: rig, description: Path of the rig file}
  - arg: {name: capture_params, default: $(find-pkg-share lf_perception)/config/no_parameters.yaml, description: Parameter file}
  - include: {file: $(find-pkg-share lf_perception)/launch/_common.launch.yaml}

  - node:
      pkg: lf_perception
      exec: capture_node
      namespace: $(var namespace)
      output: screen
      respawn: $(var respawn)
      respawn_delay: 2.0
      param:
        - from: $(var capture_params)
        - {name: rig, value: $(var rig)}
      env:
        - {name: $(var dds_variable), value: $(var dds_profile)}
