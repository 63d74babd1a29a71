"""Finding, loading and guarding the agent that drives."""
