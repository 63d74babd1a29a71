# The front camera of the nuscenes rig, alone.
style: nuscenes
cameras:
  - {name: CAM_FRONT, width: 1600, height: 900, fov_deg: 65, position: [1.72, 0.0, 1.51]}
