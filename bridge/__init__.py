"""Scenario in, scene and conditions out."""
