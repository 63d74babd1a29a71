"""Agents that `--agent` knows by name. Each is one file, to be copied and changed."""
