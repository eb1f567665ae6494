# camera_array_node or focal_stack_node. Launch camera_array.launch.yaml or focal_stack.launch.yaml instead.
launch:
  - arg: {name: params, default: $(find-pkg-share lf_perception)/config/no_parameters.yaml, description: Parameter file}
  - arg: {name: preset, default: unset, description: "fast, quality, or the path of a model directory"}
  - arg: {name: backend, default: unset, description: Inference backend}
  - arg: {name: autostart, default: unset, description: "If false, wait for a lifecycle manager"}
  - arg: {name: use_sim_time, default: unset, description: Follow /clock while a bag plays}
  - include: {file: $(find-pkg-share lf_perception)/launch/_common.launch.yaml}

  - node:
      pkg: lf_perception
      exec: $(var reconstruction_node)
      # With a name, the values below are for this node alone, and so take precedence over the file's wildcards.
      name: $(var reconstruction_node)
      namespace: $(var namespace)
      output: screen
      respawn: $(var respawn)
      respawn_delay: 2.0
      param:
        - from: $(var params)
        - {name: rig, value: $(var rig)}
        # A param cannot have a condition. An unset argument goes to a name that the node does not declare, so that it
        # overrides neither the parameter file nor a parent's SetParameter.
        - name: $(eval "'unset' if '$(var preset)' == 'unset' else 'preset'")
          value: $(var preset)
        - name: $(eval "'unset' if '$(var backend)' == 'unset' else 'backend'")
          value: $(var backend)
        - name: $(eval "'unset' if '$(var autostart)' == 'unset' else 'autostart'")
          value: $(var autostart)
        - name: $(eval "'unset' if '$(var use_sim_time)' == 'unset' else 'use_sim_time'")
          value: $(var use_sim_time)
      env:
        - {name: $(var dds_variable), value: $(var dds_profile)}
        # Keep freed memory, so that each large message does not fault its pages in again.
        - {name: MALLOC_MMAP_MAX_, value: "0"}
        - {name: MALLOC_TRIM_THRESHOLD_, value: "2000000000"}
        - {name: MALLOC_ARENA_MAX, value: "1"}
