"""Many jobs in one folder, on local processes or a Ray cluster. `bridge.run_batch` is the way in."""
