import pytest

from tests.generator.understanding import support


@pytest.fixture(autouse=True)
def _one_thread(one_thread):
    pass


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    return support.write_language_model(tmp_path_factory.mktemp("language"))
