# A simulated focal camera and the node that reconstructs from it. It takes focal_stack.launch.yaml's arguments too.
launch:
  - arg: {name: rig, default: $(find-pkg-share lf_perception)/config/demo_focal_rig.yaml, description: Path of the rig file}
  - arg: {name: simulator_params, default: $(find-pkg-share lf_perception)/config/no_parameters.yaml, description: The simulator's parameter file}

  - include:
      file: $(find-pkg-share lf_perception)/launch/focal_stack.launch.yaml
      arg: [{name: rig, value: $(var rig)}]

  - node:
      pkg: lf_perception
      exec: simulated_rig_node
      namespace: $(var namespace)
      output: screen
      respawn: $(var respawn)
      respawn_delay: 2.0
      param:
        - from: $(var simulator_params)
        - {name: rig, value: $(var rig)}
        - {name: frames, value: 12}   # A stack takes a few seconds to trace.
      env:
        - {name: $(var dds_variable), value: $(var dds_profile)}
