# Merge into your Nav2 parameters. The ranges suit a rig with depth_range [0.5, 10]; docs/robot.md explains them.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [light_field_layer, inflation_layer]
      light_field_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        origin_z: 0.0
        z_resolution: 0.1
        z_voxels: 16
        max_obstacle_height: 1.6
        observation_sources: obstacles free_space
        obstacles:
          topic: /points/costmap
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1    # Above the floor and its noise.
          max_obstacle_height: 1.6    # Nav2's default of 0 would drop every point.
          obstacle_max_range: 4.0     # Depth error grows with the square of the distance.
          expected_update_rate: 1.0   # Seconds of silence after which the costmap counts as stale.
        free_space:                   # Every ray clears, floor and sky included. Never mark from this cloud.
          topic: /points/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -10.0
          max_obstacle_height: 20.0
          raytrace_min_range: 0.5     # The nearest depth: closer than that, the rig is blind.
          raytrace_max_range: 5.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
