"""The corner-case scenarios that ship with the package."""

from pathlib import Path

import scenarios
from bridge.sources.xml import read_xml


def library_files() -> dict[str, Path]:
    """By the name that works as a SOURCE."""
    return {file.stem: file for file in sorted(Path(scenarios.__file__).parent.glob("*.xosc"))}


def library_descriptions() -> dict[str, str]:
    """What happens in each scenario, in one line, by name."""
    headers = {name: read_xml(file, "OpenSCENARIO").child("FileHeader") for name, file in library_files().items()}
    return {name: header.text("description") for name, header in headers.items()}
