import pytest

from bridge.batch.settings import checked_options, shared_settings
from generator.errors import InputError


def test_an_agent_config_may_carry_more_settings_and_its_content_counts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a+b.yaml").write_text("speed: 1")
    options = checked_options("drive", {"agent": "route_follower", "agent_config": "a+b.yaml+https://x//y+2"})
    assert options["agent_config"] == f"{tmp_path.resolve()}/a+b.yaml+https://x//y+2"
    before = shared_settings(options, None)
    (tmp_path / "a+b.yaml").write_text("speed: 22")
    assert shared_settings(options, None) != before
    with pytest.raises(InputError, match="no such file"):
        checked_options("drive", {"agent": "route_follower", "agent_config": "other.yaml+2"})
