"""Readers that turn an input into a `Scene`, one module or package per format."""
