"""3D Gaussians: drawing them, fitting them to pictures, and a language field on them. Arrays in, arrays out."""

from generator.gaussians.cloud import STATIC, Gaussians
from generator.gaussians.drawing import Pinhole, Rendering, render

__all__ = ["STATIC", "Gaussians", "Pinhole", "Rendering", "render"]
