# UniMLVG's three stages, from Stable Diffusion 3 Medium. docs/training.md explains the keys.
#   accelerate launch -m bridge train paper --set data.opendv.path=DIR --set data.nuscenes.path=DIR ...
model:
  extends: unimlvg
  note: trained from Stable Diffusion 3 Medium; its licence and those of the data sets apply
start: sd3

precision: float16
parallel: fsdp
gradient_checkpointing: true
workers: 4
save_every: 1000

# The weights are each data set's hours of video, so that they mix as if joined end to end.
data:
  opendv: {kind: videos, path: null, allow_missing: [boxes, map, calibration]}
  nuscenes: {kind: nuscenes, path: null, split: train, weight: 4.6}
  waymo: {kind: waymo, path: null, split: train, weight: 4.4}
  av2: {kind: av2, path: null, split: train, weight: 3.1}

stages:
  - name: videos
    trains: new_modules
    data: [opendv]
    adapter: false
    unrelated_views: true
    schedule: {steps: 30000, learning_rate: 0.00008}
    batches: [{clips: 32, frames: 19, views: 6, clips_at_once: 2}]

  - name: surround
    trains: new_modules_and_adapter
    data: [nuscenes, waymo, av2]
    schedule: {steps: 20000, learning_rate: 0.00008}
    batches: [{clips: 32, frames: 19, clips_at_once: 2}]

  - name: everything
    trains: everything
    data: [nuscenes, waymo, av2]
    schedule: {steps: 60000, learning_rate: 0.00008}
    batches: [{clips: 32, frames: 19, clips_at_once: 2}]
