"""Writers of output files, one module per format."""
