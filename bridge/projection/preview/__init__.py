"""The shaded preview: a plain 3D picture of a scene, with depth and instance masks."""

from bridge.projection.preview.renderer import Preview, PreviewMasks

__all__ = ["Preview", "PreviewMasks"]
