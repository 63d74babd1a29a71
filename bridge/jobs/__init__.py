"""Whole jobs, each of which fills one output folder."""
