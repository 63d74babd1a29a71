# The recipe of the shipped draft model: simreal train draft -o runs/draft. docs/training.md explains the keys.
model:
  name: draft
  note: not realistic; it imitates the shaded preview at low resolution
  size: [224, 128]
  fixed_size: true
  denoiser:
    layers: 4
    heads: 3
    head_width: 64
    text_width: 64
    pooled_width: 64
    position_grid: 16
    latent_channels: 12
    qk_norm: true
    temporal_layers: [2]
    crossview_layers: [0]
    feed_forward_multiple: 1
    index_width: 64
    adapter: {unshuffle: 16, pool: 1, stages: 1, residual_units: 2}
    predicts: clean
  sampling: {steps: 3, guidance: 1, window: 6, carried_frames: 2, step_references: 1, anchoring: 0.5, shift: 5}
  trained:
    fps: [10]

compile: true
precision: float32 # bfloat16 is faster on a CPU that has instructions for it

parts:
  autoencoder: {latent_channels: 12, width: 96, blocks: 2}
  text:
    stems: [day, sunset, night, clear, cloud, overcast, rain, snow, fog, wet, highway, country, rural, urban, intersection, open]
    tokens: 2
    width: 64

data:
  previews:
    kind: previews
    rigs: {nuscenes: 0.55, waymo: 0.2, av2: 0.2, front: 0.05}
    disturbed_share: 0.15
    pool_batches: 32
    passes: 3

stages:
  # There is no SD3 at this size, so the first six stages make a base to start from.
  - name: autoencoder-1
    trains: autoencoder
    schedule: {steps: 5500, learning_rate: 0.002, warmup_steps: 100, decay_share: 0.6}
    optimizer: &muon {kind: muon, betas: [0.9, 0.98], weight_decay: 0.02, max_gradient_norm: 1}
    batch: 20

  - &denoiser
    name: denoiser-1
    trains: everything
    schedule: {steps: 3200, learning_rate: 0.0015, warmup_steps: 200}
    optimizer: *muon
    batches:
      - {clips: 36, frames: 1, views: 1, weight: 5}
      - {clips: 6, frames: 1, views: 6, weight: 2}
      - {clips: 6, frames: 6, views: 1, weight: 3}
    step:
      tasks: {video_prediction: 0.55, image_prediction: 0.0, video_generation: 0.45, image_generation: 0.0}
      reference_frames: 2
      dropout: {text: 0.03, boxes: 0, map: 0, cameras: 0}
      shift: 5

  - <<: *denoiser
    name: denoiser-2
    schedule: {steps: 1600, learning_rate: 0.0015, warmup_steps: 20}
    box_weight: 6

  # Teaches the autoencoder to keep vehicles of a few pixels, and the denoiser to follow its changed latents.
  - name: autoencoder-2
    trains: autoencoder
    schedule: {steps: 4000, learning_rate: 0.0015, warmup_steps: 100, decay_share: 0.6}
    optimizer: *muon
    batch: 20
    box_weight: 300

  - <<: *denoiser
    name: denoiser-3
    schedule: {steps: 6500, learning_rate: 0.0013, warmup_steps: 50, decay_share: 0.7}
    box_weight: 6

  # Clears the colour fringes that so heavy a weight leaves.
  - name: decoder
    trains: decoder
    schedule: {steps: 7000, learning_rate: 0.001, warmup_steps: 100, decay_share: 0.8}
    optimizer: *muon
    batch: 20
    box_weight: 40

  # UniMLVG's three stages, each with its four tasks.
  - name: stage-1
    trains: new_modules
    adapter: false
    unrelated_views: true
    schedule: {steps: 60, learning_rate: 0.0001, warmup_steps: 20}
    optimizer: *muon
    batches:
      - {clips: 3, frames: 6, views: 2}
    step: &four_tasks
      tasks: {video_prediction: 0.5, image_prediction: 0.1, video_generation: 0.3, image_generation: 0.1}
      reference_frames: {1: 1, 2: 3}
      # References that are a little off teach the model to correct its own drift rather than pass it on.
      reference_jitter: {noise: 0.15, scale: 0.12, offset: 0.15, share: 0.8}
      dropout: {text: 0.03, boxes: 0.02, map: 0.02, cameras: 0.02}
      shift: 5

  - &multi_view
    name: stage-2
    trains: new_modules_and_adapter
    schedule: {steps: 140, learning_rate: 0.0006, warmup_steps: 30}
    optimizer: *muon
    batches:
      - {clips: 36, frames: 1, views: 1, weight: 6}
      - {clips: 6, frames: 1, views: 6, weight: 2}
      - {clips: 7, frames: 1, views: 5, weight: 1}
      - {clips: 5, frames: 1, views: 7, weight: 1}
      - {clips: 6, frames: 6, views: 1, weight: 6}
      # The closed loop's window: one reference and one new frame.
      - {clips: 18, frames: 2, views: 1, weight: 2.5}
      - {clips: 3, frames: 2, views: 6, weight: 1.5}
    step: *four_tasks
    box_weight: 6

  - <<: *multi_view
    name: stage-3
    trains: everything
    schedule: {steps: 2800, learning_rate: 0.001, warmup_steps: 100, decay_share: 0.75}
