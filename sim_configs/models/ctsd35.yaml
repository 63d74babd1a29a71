# The same authors' model on Stable Diffusion 3.5 Medium. Only what differs from unimlvg is listed.
extends: unimlvg
name: ctsd35
checkpoint: {repo: wzhgba/opendwm-models, file: ctsd_35_tirda_bm_nwao_40k.pth}
base: {repo: stabilityai/stable-diffusion-3.5-medium}

denoiser:
  position_grid: 384
  dual_attention_layers: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
  qk_norm: true
  camera: scalars
  temporal_layers: [2, 3, 6, 7, 10, 11, 14, 15, 18, 19, 22, 23]
  temporal_attention: per_position

sampling: {empty_layout: 0.1255}

trained:
  sizes: [[448, 256], [304, 176], [256, 144]]
