"""Randomised scenes, made up from a seed: the draft model's training data."""

from bridge.sources.synthetic.scenes import random_scene, random_weather

__all__ = ["random_scene", "random_weather"]
