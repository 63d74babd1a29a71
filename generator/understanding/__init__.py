"""A language model that reads 3D Gaussians, after GaussianDWM, and its training. Tensors and text in, text out."""

from pathlib import Path

DEFAULT_FOLDER = Path("runs", "ask")
