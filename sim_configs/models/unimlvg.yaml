# The authors' release of UniMLVG, built on Stable Diffusion 3 Medium. docs/models.md explains the keys.
name: unimlvg
note: the released weights are for non-commercial use only
checkpoint: {repo: wzhgba/opendwm-models, file: ctsd_unimlvg_tirda_bm_nwa_60k.pth}
base: {repo: stabilityai/stable-diffusion-3-medium-diffusers}
size: [448, 256]

denoiser:
  layers: 24
  heads: 24
  head_width: 64
  text_width: 4096
  pooled_width: 2048
  position_grid: 192
  camera: rays
  temporal_layers: [1, 5, 9, 13, 17, 21]
  temporal_attention: full
  crossview_layers: [1, 5, 9, 13, 17, 21]

sampling: {steps: 40, guidance: 4, window: 19, carried_frames: 3, empty_layout: 0, step_padding: true}

trained:
  fps: [10]
  sizes: [[448, 256]]
  rigs:
    nuscenes:
      - {yaw_deg: 55, fov_deg: 65, height_m: 1.55, aspect: 1.78}
      - {yaw_deg: 0, fov_deg: 65, height_m: 1.55, aspect: 1.78}
      - {yaw_deg: -58, fov_deg: 65, height_m: 1.55, aspect: 1.78}
      - {yaw_deg: -111, fov_deg: 65, height_m: 1.55, aspect: 1.78}
      - {yaw_deg: 180, fov_deg: 89, height_m: 1.55, aspect: 1.78}
      - {yaw_deg: 109, fov_deg: 65, height_m: 1.55, aspect: 1.78}
    waymo:
      - {yaw_deg: 90, fov_deg: 50, height_m: 2.11, aspect: 2.17}
      - {yaw_deg: 45, fov_deg: 50, height_m: 2.11, aspect: 1.5}
      - {yaw_deg: 0, fov_deg: 50, height_m: 2.11, aspect: 1.5}
      - {yaw_deg: -45, fov_deg: 50, height_m: 2.11, aspect: 1.5}
      - {yaw_deg: -90, fov_deg: 50, height_m: 2.11, aspect: 2.17}
    av2: # Training left out the portrait front camera.
      - {yaw_deg: 45, fov_deg: 62.5, height_m: 1.4, aspect: 1.32}
      - {yaw_deg: -45, fov_deg: 62.5, height_m: 1.4, aspect: 1.32}
      - {yaw_deg: -99, fov_deg: 62.5, height_m: 1.4, aspect: 1.32}
      - {yaw_deg: -153, fov_deg: 62.5, height_m: 1.4, aspect: 1.32}
      - {yaw_deg: 153, fov_deg: 62.5, height_m: 1.4, aspect: 1.32}
      - {yaw_deg: 99, fov_deg: 62.5, height_m: 1.4, aspect: 1.32}
