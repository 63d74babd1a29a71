"""Captions of recorded pictures: from the labels, or by a vision-language model."""

from bridge.training.captions.fields import Fields, write_prompts
from bridge.training.captions.store import CaptionStore

__all__ = ["CaptionStore", "Fields", "write_prompts"]
