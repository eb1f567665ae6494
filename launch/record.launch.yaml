# Record a rig's raw images, camera_info and TF, and keep its rig file with them. The cameras must be publishing.
launch:
  - arg: {name: rig, description: Path of the rig file}
  - arg: {name: out, description: A new folder}
  - include: {file: $(find-pkg-share lf_perception)/launch/_common.launch.yaml}

  - group:
      # This makes ros_namespace the absolute namespace, with any that a parent has pushed.
      - push-ros-namespace: {namespace: $(var namespace)}
      - executable:
          cmd: $(exec-in-pkg lfp lf_perception) record --rig $(var rig) --out $(var out) --namespace $(var ros_namespace)
          output: screen
          env:
            - {name: $(var dds_variable), value: $(var dds_profile)}
