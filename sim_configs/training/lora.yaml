# Adapts the released unimlvg to a new rig on one GPU. docs/training.md explains the keys.
#   simreal train lora --set data.rig.path=DIR
model:
  extends: unimlvg

precision: bfloat16
gradient_checkpointing: true
offload_text: true
workers: 4
preview_every: 500

data:
  rig: {kind: scenes, path: null}

stages:
  - name: lora
    trains: lora
    lora: {rank: 16}
    schedule: {steps: 2000, learning_rate: 0.0001, warmup_steps: 100, decay_share: 0.3}
    optimizer: {max_gradient_norm: 1}
    batches: [{clips: 2, frames: 19, clips_at_once: 1}]
