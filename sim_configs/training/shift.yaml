# GaussianDWM's three steps of generation, on top of unimlvg: views beside a recorded path. See docs/shift.md.
#   accelerate launch -m bridge train shift --set data.nuscenes.path=DIR -o runs/shift
# The paper gives no lengths or rates, so these are untuned starting points.
model:
  extends: unimlvg
  note: trained from unimlvg; its licence and those of the data sets apply
  # The paper's 800x424, in whole tokens.
  size: [800, 432]
  denoiser:
    latent_channels: 32
    depth_channels: 16
    adapter: {points: {width: 256, channels: 16}}
  trained:
    sizes: [[400, 224], [800, 432]]
start: layout_only

precision: float16
parallel: fsdp
gradient_checkpointing: true
workers: 8
save_every: 1000

data:
  nuscenes: {kind: nuscenes, path: null, split: train}

stages:
  - &low
    name: rgb
    trains: everything
    depth: false
    size: [400, 224]
    schedule: {steps: 10000, learning_rate: 0.00005, warmup_steps: 200}
    batches: [{clips: 16, frames: 19, clips_at_once: 1}]

  - <<: *low
    name: rgbd
    depth: true

  - name: high-resolution
    trains: everything
    schedule: {steps: 10000, learning_rate: 0.00003, warmup_steps: 200, decay_share: 0.3}
    batches:
      - {clips: 32, frames: 1, clips_at_once: 4}
      - {clips: 16, frames: 7, clips_at_once: 1, weight: 2}
      - {clips: 16, frames: 19, clips_at_once: 1}
