# The recipe of the shipped draft-shift model: simreal train draft-shift -o runs/draft-shift. See docs/shift.md.
model:
  extends: draft
  name: draft-shift
  note: not realistic; it redraws a drive's own points at low resolution, and has seen only shaded previews
  denoiser:
    latent_channels: 28
    depth_channels: 16
    adapter: {points: {width: 96, channels: 12, blend: true}}
  # The points leave little to chance, so further steps and anchoring gain nothing.
  sampling: {steps: 1, anchoring: 0}
start: layout_only
preview_every: 0
save_every: 60

data:
  previews:
    kind: previews
    rigs: {nuscenes: 0.6, waymo: 0.2, av2: 0.15, front: 0.05}
    disturbed_share: 0.15
    pool_batches: 12
    passes: 5

# GaussianDWM's steps, but for its higher resolution: the draft knows one size.
stages:
  - &stills
    name: rgb
    trains: everything
    depth: false
    schedule: {steps: 60, learning_rate: 0.0012, warmup_steps: 10}
    optimizer: {kind: muon, betas: [0.9, 0.98], weight_decay: 0.02, max_gradient_norm: 1}
    batches:
      - {clips: 18, frames: 1, views: 1}
    step:
      tasks: {video_prediction: 0.45, image_prediction: 0.05, video_generation: 0.4, image_generation: 0.1}
      reference_frames: {1: 1, 2: 3}
      reference_jitter: {noise: 0.15, scale: 0.12, offset: 0.15, share: 0.8}
      dropout: {text: 0.15, boxes: 0.03, map: 0.15, cameras: 0.02}
      shift: 30
    box_weight: 2

  - <<: *stills
    name: rgbd
    depth: true
    schedule: {steps: 120, learning_rate: 0.001, warmup_steps: 10}

  - <<: *stills
    name: mixed-lengths
    depth: true
    schedule: {steps: 560, learning_rate: 0.001, warmup_steps: 10, decay_share: 0.9}
    batches:
      - {clips: 18, frames: 1, views: 1, weight: 3}
      - {clips: 3, frames: 1, views: 6, weight: 3}
      - {clips: 3, frames: 6, views: 1, weight: 3}
