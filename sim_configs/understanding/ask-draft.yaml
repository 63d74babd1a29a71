# A draft-scale assistant for one CPU core: simreal train ask-draft -o runs/ask. See docs/ask.md.
assistant:
  language_model: HuggingFaceTB/SmolLM2-135M-Instruct
  note: a draft, trained briefly on a few fixed questions about shaded previews; it is often wrong
  tokens: 16
  sampling: {top_k: 224, uniform: 96, range_m: 45, height_m: 4.5, cell_m: 0.8}
  width: 96
  layers: 2
  short_poses: true
save_every: 25

data:
  previews: {kind: previews, scenes: 900}

stages:
  - name: alignment
    trains: alignment
    batch: 32
    tasks: {rdp: 5, 2dvg: 2, 3dvg: 2, planning: 0.5}
    schedule: {steps: 1300, learning_rate: 0.002, warmup_steps: 50, decay_share: 0.6}
    optimizer: {kind: muon, betas: [0.9, 0.98], weight_decay: 0.05, max_gradient_norm: 1}

  - name: lora
    trains: lora
    batch: 6
    tasks: {rdp: 4, 2dvg: 2, 3dvg: 2, planning: 0.7, trajectory: 1}
    schedule: {steps: 240, learning_rate: 0.0006, warmup_steps: 10, decay_share: 0.7}
    optimizer: {betas: [0.9, 0.98], max_gradient_norm: 1}

  - name: joint
    trains: joint
    generator: draft-shift
    batch: 2
    schedule: {steps: 10, learning_rate: 0.00003}
    optimizer: {max_gradient_norm: 1}
