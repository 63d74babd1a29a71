"""The denoiser and its blocks. Importing this package or its `config` does not load torch."""
