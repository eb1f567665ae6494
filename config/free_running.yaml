# What live.launch.yaml changes from the defaults.
/**/camera_array_node:
  ros__parameters:
    # Cameras without a common trigger expose whenever they like, so a set can span most of a frame
    # period. Tiled or triggered cameras pair exactly with this too.
    sync_tolerance_ms: 30.0
