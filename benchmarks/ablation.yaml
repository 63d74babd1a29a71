# UniMLVG's ablation of its tasks, at the draft's scale. docs/draft.md has the commands.
model: {extends: ../runs/base, name: ablation}
preview_every: 0
data:
  previews: {kind: previews, rigs: {nuscenes: 1}}
stages:
  - name: tasks
    trains: everything
    schedule: {steps: 500, learning_rate: 0.0007, warmup_steps: 30, decay_share: 0.6}
    optimizer: {kind: muon, betas: [0.9, 0.98], weight_decay: 0.02, max_gradient_norm: 1}
    batches:
      - {clips: 3, frames: 6, views: 1}
      - {clips: 1, frames: 6, views: 3}
    step:
      tasks: {video_prediction: 0.64, image_prediction: 0.16, video_generation: 0.1, image_generation: 0.1}
      reference_frames: 2
      dropout: {text: 0.03, boxes: 0, map: 0, cameras: 0}
    box_weight: 6
