import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# Under nohup or in a shell's background these are ignored, and the commands that tests signal would inherit that.
for _name in ("SIGINT", "SIGHUP", "SIGQUIT"):
    if hasattr(signal, _name) and signal.getsignal(_number := getattr(signal, _name)) == signal.SIG_IGN:
        signal.signal(_number, signal.default_int_handler if _name == "SIGINT" else lambda *_: None)

SAMPLES = Path(os.environ.get("SIMREAL_SAMPLES", Path(__file__).parents[2] / "shared")).resolve()


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps indices and captions out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMREAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def samples():
    """The folder of public samples and goldens. Without it a test skips, or fails under SIMREAL_REQUIRE_SAMPLES."""
    if not (SAMPLES / "reference").is_dir():
        _lacking(f"no samples in {SAMPLES}; set SIMREAL_SAMPLES")
    return SAMPLES


@pytest.fixture(scope="session")
def detr_weights():
    """Puts the default detector in the hub's cache. If it cannot be had, a test stops as it does without samples."""
    from bridge.evaluation.adherence import read_judge_config
    from generator.errors import InputError
    from generator.evaluation.pretrained import model_folder

    try:
        return model_folder(read_judge_config().detector, "detector")
    except InputError as error:
        _lacking(str(error))


def _lacking(reason):
    (pytest.fail if os.environ.get("SIMREAL_REQUIRE_SAMPLES") else pytest.skip)(reason)
