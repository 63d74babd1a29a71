# The recipe of the shipped draft model: simreal train draft -o runs/draft. docs/draft.md explains the keys.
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
  sampling: {steps: 3, guidance: 1, window: 6, carried_frames: 2, shift: 5}
  trained:
    fps: [10]

compile: true

parts:
  autoencoder: {latent_channels: 12, width: 96, blocks: 2}
  text:
    stems: [day, sunset, night, clear, cloud, overcast, rain, snow, fog, wet, highway, country, rural, urban, intersection, open]
    tokens: 2
    width: 64

data:
  source: previews
  rigs: {nuscenes: 0.76, waymo: 0.12, av2: 0.12}
  disturbed_share: 0.15
  pool_batches: 32
  passes: 3

rounds:
  - autoencoder:
      schedule: {steps: 5500, learning_rate: 0.002, decay_share: 0.6}
      batch: 20
    denoiser:
      schedule: {steps: 4800, learning_rate: 0.0015, warmup_steps: 200, decay_share: 0}
      batches: &batches
        - {clips: 36, frames: 1, views: 1, weight: 5}
        - {clips: 6, frames: 1, views: 6, weight: 2}
        - {clips: 6, frames: 6, views: 1, weight: 3}
      step: &step
        tasks: {video_prediction: 0.55, image_prediction: 0.0, video_generation: 0.45, image_generation: 0.0}
        reference_frames: 2
        dropout: {text: 0.03, boxes: 0, map: 0, cameras: 0}
        shift: 5
      box_weight: 6
      box_weight_from: 3200

  # Teaches the autoencoder to keep vehicles of a few pixels, and the denoiser to follow its changed latents.
  - autoencoder:
      schedule: {steps: 4000, learning_rate: 0.0015, decay_share: 0.6}
      batch: 20
      box_weight: 300
    denoiser:
      schedule: {steps: 6500, learning_rate: 0.0013, warmup_steps: 50, decay_share: 0.7}
      batches: *batches
      step: *step
      box_weight: 6

  # Clears the colour fringes that so heavy a weight leaves.
  - autoencoder:
      schedule: {steps: 7000, learning_rate: 0.001, decay_share: 0.8}
      batch: 20
      box_weight: 40
      decoder_only: true
