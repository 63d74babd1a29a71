"""The video generator."""
