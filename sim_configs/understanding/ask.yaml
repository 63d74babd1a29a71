# GaussianDWM's stages on reconstructed drives, for GPUs. Untuned, and never run at this size. See docs/ask.md.
#   simreal train ask --set data.drives.path=FOLDER_OF_RECONSTRUCTIONS
assistant:
  language_model: HuggingFaceTB/SmolLM2-135M-Instruct
  gaussians: fitted
  language_width: 768
precision: bfloat16

data:
  drives: {kind: scenes, path: null, every_s: 0.5}
  previews: {kind: previews, scenes: 10000}

stages:
  - name: alignment
    trains: alignment
    data: [drives]
    batch: 64
    tasks: {rdp: 2, 2dvg: 1, 3dvg: 1, planning: 0.5}
    schedule: {steps: 10000, learning_rate: 0.0005, warmup_steps: 200, decay_share: 0.5}
    optimizer: &clipped {max_gradient_norm: 1}

  - name: tokenizer
    trains: tokenizer
    data: [drives]
    batch: 64
    schedule: {steps: 2000, learning_rate: 0.0002, warmup_steps: 100}
    optimizer: *clipped

  - name: lora
    trains: lora
    data: [drives]
    batch: 64
    schedule: {steps: 20000, learning_rate: 0.0002, warmup_steps: 200, decay_share: 0.5}
    optimizer: *clipped

  - name: joint
    trains: joint
    data: [previews]
    generator: draft-shift
    batch: 16
    frames: 2
    schedule: {steps: 200, learning_rate: 0.00002, warmup_steps: 20}
    optimizer: *clipped
