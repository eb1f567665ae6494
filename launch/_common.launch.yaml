# The arguments that all launch files share. It starts nothing.
launch:
  - arg: {name: namespace, default: "", description: "Namespace of the nodes and relative topics, under any that a parent pushes"}
  - arg: {name: respawn, default: "false", description: Restart a node that exits}

  # Fast DDS 3, from Kilted on, renamed the variable. Each release ignores or warns of the other name.
  - let:
      name: dds_variable
      value: $(eval "'FASTDDS' if '$(env ROS_DISTRO jazzy)' >= 'kilted' else 'FASTRTPS'")_DEFAULT_PROFILES_FILE
  # Humble adds a loopback transport to the profile's, so one with UDP would still open every interface.
  - let:
      name: dds_profile_name
      value: $(eval "'fastdds_localhost' if ('$(env ROS_DISTRO jazzy)', '$(env ROS_LOCALHOST_ONLY 0)') == ('humble', '1') else 'fastdds'")
  - arg:
      name: dds_profile
      default: $(env $(var dds_variable) $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share lf_perception)/config/$(var dds_profile_name).xml))
      description: Fast DDS profile
