# Play a bag into a live node, on simulated time. It takes that node's launch arguments too.
launch:
  - arg: {name: bag, description: Path of the bag}
  - arg: {name: rig, description: Path of the rig file}
  - arg: {name: kind, default: camera_array, description: camera_array or focal_stack}
  - arg: {name: rate, default: "1.0", description: Speed of playback}
  - arg: {name: delay, default: "8.0", description: Seconds to wait for the node before the first message}

  - include:
      file: $(find-pkg-share lf_perception)/launch/$(var kind).launch.yaml
      arg: [{name: rig, value: $(var rig)}, {name: use_sim_time, value: "true"}]

  # It is the publisher of large images that needs the DDS profile.
  - executable:
      cmd: ros2 bag play $(var bag) --clock 100 --rate $(var rate) --delay $(var delay) --disable-keyboard-controls
      output: screen
      env:
        - {name: $(var dds_variable), value: $(var dds_profile)}
