# Seven ring cameras placed like those of Argoverse 2. The front one is portrait.
style: av2
cameras:
  - {name: ring_front_left, width: 2048, height: 1550, fov_deg: 62.5, position: [1.55, 0.20, 1.73], yaw_deg: 45}
  - {name: ring_front_center, width: 1550, height: 2048, fov_deg: 47, position: [1.64, 0.0, 1.73], yaw_deg: 0}
  - {name: ring_front_right, width: 2048, height: 1550, fov_deg: 62.5, position: [1.55, -0.20, 1.73], yaw_deg: -45}
  - {name: ring_side_right, width: 2048, height: 1550, fov_deg: 62.5, position: [1.31, -0.28, 1.73], yaw_deg: -99}
  - {name: ring_rear_right, width: 2048, height: 1550, fov_deg: 62.5, position: [1.10, -0.13, 1.75], yaw_deg: -153}
  - {name: ring_rear_left, width: 2048, height: 1550, fov_deg: 62.5, position: [1.10, 0.13, 1.75], yaw_deg: 153}
  - {name: ring_side_left, width: 2048, height: 1550, fov_deg: 62.5, position: [1.31, 0.28, 1.73], yaw_deg: 99}
