# The same authors' smaller model, which makes video frame by frame. docs/models.md explains the keys.
name: streaming
note: the released weights are for non-commercial use only
checkpoint: {repo: wzhgba/opendwm-models, file: ctsd_35_xs_df6v3_tirda_bm_nwao_60k.pth}
base: {repo: stabilityai/stable-diffusion-3.5-medium}
size: [304, 176]

denoiser:
  layers: 12
  heads: 20
  head_width: 64
  text_width: 4096
  pooled_width: 2048
  position_grid: 384
  dual_attention_layers: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  qk_norm: true
  camera: scalars
  temporal_layers: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  temporal_attention: per_position
  crossview_layers: [1, 3, 5, 7, 9, 11]

sampling: {sampler: queue, steps: 24, guidance: 4, window: 6, carried_frames: 0, empty_layout: 0.1255, text_interval: 4}

trained:
  fps: [2, 5, 10]
  # The last is the size of the authors' own example, which their training configuration does not list.
  sizes: [[688, 384], [480, 272], [400, 224], [304, 176]]
  rigs:
    nuscenes: # Its three front cameras.
      - {yaw_deg: 55, fov_deg: 65, height_m: 1.55, aspect: 1.78}
      - {yaw_deg: 0, fov_deg: 65, height_m: 1.55, aspect: 1.78}
      - {yaw_deg: -58, fov_deg: 65, height_m: 1.55, aspect: 1.78}
