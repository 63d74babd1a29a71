import pytest

import bridge


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """Nine frames of one camera, with depth."""
    folder = tmp_path_factory.mktemp("points") / "a preview"
    bridge.convert("cut_in", folder, to="preview", rig="front", seconds=0.9)
    return folder
