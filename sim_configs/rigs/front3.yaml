# The three front cameras of the nuscenes rig, which the streaming model was trained with.
style: nuscenes
cameras:
  - {name: CAM_FRONT_LEFT, width: 1600, height: 900, fov_deg: 65, position: [1.52, 0.49, 1.51], yaw_deg: 55}
  - {name: CAM_FRONT, width: 1600, height: 900, fov_deg: 65, position: [1.72, 0.0, 1.51], yaw_deg: 0}
  - {name: CAM_FRONT_RIGHT, width: 1600, height: 900, fov_deg: 65, position: [1.58, -0.50, 1.51], yaw_deg: -58}
