"""The corner-case library: OpenSCENARIO files and their maps."""
