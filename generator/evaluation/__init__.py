"""Scores of pictures and videos that are given as arrays. `bridge.evaluation` feeds them from files and models."""
