"""Shipped YAML files: rigs, weather presets, models and training recipes."""
