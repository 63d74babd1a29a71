import pytest

from tests.generator.training import support


@pytest.fixture(autouse=True)
def _one_thread(one_thread):
    pass


@pytest.fixture(scope="session")
def start(tmp_path_factory):
    """The folder of a tiny model with the draft model's kind of parts."""
    return support.write_model(tmp_path_factory.mktemp("start"))
