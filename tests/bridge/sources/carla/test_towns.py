import pytest

from bridge.sources.opendrive.towns import find_town
from generator.errors import InputError


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("CARLA_ROOT", str(tmp_path / "carla"))
    (tmp_path / "project/logs").mkdir(parents=True)
    return tmp_path / "project/logs/run.log"


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("Town03", "project/logs/Town03.xodr"),
        ("Town03", "project/logs/maps/town03.xodr"),
        ("Carla/Maps/Town03_Opt", "project/maps/Town03.xodr"),
        ("Town03", "carla/CarlaUE4/Content/Carla/Maps/OpenDrive/Town03.xodr"),
        ("Town12", "carla/CarlaUE4/Content/Carla/Maps/Town12/OpenDrive/Town12.xodr"),
        ("Town10HD", "carla/Unreal/CarlaUnreal/Content/Carla/Maps/OpenDrive/Town10HD_Opt.xodr"),
    ],
)
def test_a_town_is_found(tmp_path, log, name, place):
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / place).touch()
    assert find_town(name, log).samefile(tmp_path / place)


def test_the_error_names_the_file_and_where_carla_keeps_it(log):
    with pytest.raises(InputError, match=r"Town77\.xodr, which CARLA keeps in CarlaUE4/Content/Carla/Maps/OpenDrive"):
        find_town("Town77_Opt", log)


def test_a_generated_world_is_never_guessed(log):
    (log.parent / "OpenDriveMap.xodr").touch()
    with pytest.raises(InputError, match="generated"):
        find_town("OpenDriveMap", log)
