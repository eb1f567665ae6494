# A Nav2 lifecycle manager for camera_array_node, once that is launched with autostart:=false:
#   ros2 run nav2_lifecycle_manager lifecycle_manager --ros-args -r __node:=lifecycle_manager_light_field --params-file THIS_FILE
/**/lifecycle_manager_light_field:
  ros__parameters:
    autostart: true
    node_names: [camera_array_node]
    bond_timeout: 0.0   # The node makes no bond. Any other value makes the manager wait for one, and abort.
