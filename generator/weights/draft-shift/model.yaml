name: draft-shift
note: not realistic; it redraws a drive's own points at low resolution, and has seen only shaded previews
denoiser:
  layers: 4
  heads: 3
  head_width: 64
  text_width: 64
  pooled_width: 64
  position_grid: 16
  latent_channels: 28
  depth_channels: 16
  dual_attention_layers: []
  qk_norm: true
  camera: rays
  temporal_layers: [2]
  temporal_attention: full
  crossview_layers: [0]
  feed_forward_multiple: 1
  index_width: 64
  adapter:
    unshuffle: 16
    pool: 1
    stages: 1
    residual_units: 2
    points: {width: 96, channels: 12, blend: true}
  predicts: clean
checkpoint: denoiser.safetensors
draft_parts: parts.safetensors
size: [224, 128]
fixed_size: true
trained:
  fps: [10.0]
  sizes: []
  rigs:
    nuscenes:
    - {yaw_deg: 55.0, fov_deg: 65.0, height_m: 1.51, aspect: 1.78, pitch_deg: 0.0}
    - {yaw_deg: 0.0, fov_deg: 65.0, height_m: 1.51, aspect: 1.78, pitch_deg: 0.0}
    - {yaw_deg: -58.0, fov_deg: 65.0, height_m: 1.51, aspect: 1.78, pitch_deg: 0.0}
    - {yaw_deg: -111.0, fov_deg: 65.0, height_m: 1.56, aspect: 1.78, pitch_deg: 0.0}
    - {yaw_deg: 180.0, fov_deg: 89.0, height_m: 1.58, aspect: 1.78, pitch_deg: 0.0}
    - {yaw_deg: 109.0, fov_deg: 65.0, height_m: 1.57, aspect: 1.78, pitch_deg: 0.0}
    waymo:
    - {yaw_deg: 90.0, fov_deg: 50.0, height_m: 2.11, aspect: 2.17, pitch_deg: 0.0}
    - {yaw_deg: 45.0, fov_deg: 50.0, height_m: 2.11, aspect: 1.5, pitch_deg: 0.0}
    - {yaw_deg: 0.0, fov_deg: 50.0, height_m: 2.11, aspect: 1.5, pitch_deg: 0.0}
    - {yaw_deg: -45.0, fov_deg: 50.0, height_m: 2.11, aspect: 1.5, pitch_deg: 0.0}
    - {yaw_deg: -90.0, fov_deg: 50.0, height_m: 2.11, aspect: 2.17, pitch_deg: 0.0}
    av2:
    - {yaw_deg: 45.0, fov_deg: 62.5, height_m: 1.73, aspect: 1.32, pitch_deg: 0.0}
    - {yaw_deg: 0.0, fov_deg: 47.0, height_m: 1.73, aspect: 0.76, pitch_deg: 0.0}
    - {yaw_deg: -45.0, fov_deg: 62.5, height_m: 1.73, aspect: 1.32, pitch_deg: 0.0}
    - {yaw_deg: -99.0, fov_deg: 62.5, height_m: 1.73, aspect: 1.32, pitch_deg: 0.0}
    - {yaw_deg: -153.0, fov_deg: 62.5, height_m: 1.75, aspect: 1.32, pitch_deg: 0.0}
    - {yaw_deg: 153.0, fov_deg: 62.5, height_m: 1.75, aspect: 1.32, pitch_deg: 0.0}
    - {yaw_deg: 99.0, fov_deg: 62.5, height_m: 1.73, aspect: 1.32, pitch_deg: 0.0}
    front:
    - {yaw_deg: 0.0, fov_deg: 65.0, height_m: 1.51, aspect: 1.78, pitch_deg: 0.0}
sampling: {steps: 1, guidance: 1.0, window: 6, carried_frames: 2, step_references: 1, anchoring: 0.0, shift: 5.0}
