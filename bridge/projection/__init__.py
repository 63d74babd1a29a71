"""What a scene's cameras see: layout images and prompts for the generator, and the shaded preview."""

from bridge.projection.projector import Projector, project

__all__ = ["Projector", "project"]
