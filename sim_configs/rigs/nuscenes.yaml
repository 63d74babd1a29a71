# Six cameras placed like those of nuScenes, in the order that the released models were trained with.
# Positions are metres from the ground under the rear axle: forward, left, up. Positive yaw looks left.
style: nuscenes
cameras:
  - {name: CAM_FRONT_LEFT, width: 1600, height: 900, fov_deg: 65, position: [1.52, 0.49, 1.51], yaw_deg: 55}
  - {name: CAM_FRONT, width: 1600, height: 900, fov_deg: 65, position: [1.72, 0.0, 1.51], yaw_deg: 0}
  - {name: CAM_FRONT_RIGHT, width: 1600, height: 900, fov_deg: 65, position: [1.58, -0.50, 1.51], yaw_deg: -58}
  - {name: CAM_BACK_RIGHT, width: 1600, height: 900, fov_deg: 65, position: [1.01, -0.48, 1.56], yaw_deg: -111}
  - {name: CAM_BACK, width: 1600, height: 900, fov_deg: 89, position: [0.03, 0.0, 1.58], yaw_deg: 180}
  - {name: CAM_BACK_LEFT, width: 1600, height: 900, fov_deg: 65, position: [1.04, 0.48, 1.57], yaw_deg: 109}
