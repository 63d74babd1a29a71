# Five roof cameras placed like Waymo's. The side pictures lack their top rows, hence the high principal point.
style: waymo
cameras:
  - {name: SIDE_LEFT, width: 1920, height: 886, fov_deg: 50, principal_px: [960, 246], position: [1.43, 0.11, 2.11], yaw_deg: 90}
  - {name: FRONT_LEFT, width: 1920, height: 1280, fov_deg: 50, position: [1.49, 0.09, 2.11], yaw_deg: 45}
  - {name: FRONT, width: 1920, height: 1280, fov_deg: 50, position: [1.54, 0.0, 2.11], yaw_deg: 0}
  - {name: FRONT_RIGHT, width: 1920, height: 1280, fov_deg: 50, position: [1.49, -0.09, 2.11], yaw_deg: -45}
  - {name: SIDE_RIGHT, width: 1920, height: 886, fov_deg: 50, principal_px: [960, 246], position: [1.43, -0.11, 2.11], yaw_deg: -90}
