# Goes on training all of the released unimlvg, on several GPUs. docs/training.md explains the keys.
#   accelerate launch -m bridge train finetune --set data.nuscenes.path=DIR --set data.waymo=null --set data.av2=null
model:
  extends: unimlvg

precision: bfloat16
parallel: fsdp
gradient_checkpointing: true
workers: 4
save_every: 500
preview_every: 500

data:
  nuscenes: {kind: nuscenes, path: null, split: train, weight: 4.6}
  waymo: {kind: waymo, path: null, split: train, weight: 4.4}
  av2: {kind: av2, path: null, split: train, weight: 3.1}

stages:
  - name: finetune
    trains: everything
    schedule: {steps: 5000, learning_rate: 0.00002, warmup_steps: 200, decay_share: 0.3}
    optimizer: {max_gradient_norm: 1}
    batches: [{clips: 16, frames: 19, clips_at_once: 1}]
