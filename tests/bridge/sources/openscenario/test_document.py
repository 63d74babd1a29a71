import pytest

from bridge.sources.openscenario import Player
from generator.errors import InputError
from tests.bridge.sources.builders import (
    act,
    at_time,
    event,
    line_of,
    on_state,
    speed,
    start,
    state_at,
    tag,
    vehicle,
    write_scenario,
)


def declare(*constraints, **values):
    nodes = [
        tag("ParameterDeclaration", *constraints, name=k, parameterType="double", value=v) for k, v in values.items()
    ]
    return tag("ParameterDeclarations", *nodes)


def test_catalog_assignments_resolve_where_they_are_written(tmp_path):
    (tmp_path / "my cars/all").mkdir(parents=True)
    catalog = tmp_path / "my cars/all/cars.xosc"
    catalog.write_text(tag("OpenSCENARIO/Catalog", vehicle(declare(size=4), length="$size"), name="Cars"))
    assignment = tag("ParameterAssignments/ParameterAssignment", parameterRef="size", value="${$size + 1}")
    references = {
        name: tag("CatalogReference", inner, catalogName="Cars", entryName="car")
        for name, inner in [("Ego", assignment), ("Other", "")]
    }
    head = declare(size="${$later * 2}", later=3) + tag(
        "CatalogLocations/VehicleCatalog/Directory", path="my cars\\all"
    )
    path = write_scenario(tmp_path, head=head, bodies=references, init={"Ego": start(0, "$size"), "Other": start(50)})
    player = Player(path)
    assert [entity.body.size[0] for entity in player.world.entities.values()] == [7, 4]
    assert state_at(player, 0).speed == 6
    assert player.files == (path, tmp_path / "map.xodr", catalog)


def one_event(action=None, *conditions):
    return {"acts": [act(event(action or speed(5), *conditions))]}


POSITIVE = tag("ConstraintGroup/ValueConstraint", rule="greaterThan", value=0)
REFUSALS = {
    "circular parameters: a -> b -> a": ({"head": declare(a="$b", b="${$a + 1}")}, 'name="a"'),
    "parameter a is -1, but must be greaterThan 0": ({"head": declare(POSITIVE, a=-1)}, 'name="a"'),
    "parameter 'nothing' is not declared": (one_event(speed("$nothing")), "$nothing"),
    "division by zero": (one_event(speed("${1 / 0}")), "1 / 0"),
    'value="NaN" is not a number': (one_event(speed("NaN")), "NaN"),
    'value="1e9" is not a number from -1000 to 1000': (one_event(speed("1e9")), "1e9"),
    'dynamicsShape="bouncy" is not one of': (one_event(speed(5, "bouncy")), "bouncy"),
    "<TrafficAction> is not supported": (one_event(tag("GlobalAction/TrafficAction")), "<TrafficA"),
    "<Wobble> is not supported": (one_event(speed(tag("AbsoluteTargetSpeed", tag("Wobble"), value=1))), "<Wobble"),
    "'unit' of <AbsoluteTargetSpeed> is not supported": (
        one_event(speed(tag("AbsoluteTargetSpeed", value=1, unit="mph"))),
        "mph",
    ),
    "there is no entity named 'Nobody'": ({"acts": [act(event(speed(5), at_time(99)), actor="Nobody")]}, "Nobody"),
    "there is no event named 'other'": (one_event(None, on_state("event", "other", "completeState")), '"other"'),
    "there is no catalog named 'Cars'": ({"bodies": {"Ego": tag("CatalogReference", catalogName="Cars")}}, "Cars"),
    "has no lane -7": ({"init": {"Ego": start(0, lane=-7)}}, "-7"),
    "s=5000 is not on road '1'": ({"init": {"Ego": start(5000)}}, "5000"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals_come_at_load_and_name_the_line(tmp_path, cause):
    options, culprit = REFUSALS[cause]
    path = write_scenario(tmp_path, *options.get("acts", ()), **{k: v for k, v in options.items() if k != "acts"})
    with pytest.raises(InputError) as caught:
        Player(path)
    assert cause in caught.value.cause
    assert (caught.value.file, caught.value.place) == (path, line_of(path, culprit))


def test_a_catalog_entry_that_refers_to_itself_is_refused(tmp_path):
    reference = tag("CatalogReference", name="car", catalogName="Cars", entryName="car")
    (tmp_path / "cars.xosc").write_text(tag("OpenSCENARIO/Catalog", reference, name="Cars"))
    head = tag("CatalogLocations/VehicleCatalog/Directory", path=".")
    with pytest.raises(InputError, match="<CatalogReference> is not supported here"):
        Player(write_scenario(tmp_path, head=head, bodies={"Ego": reference}))


def test_missing_map_and_its_replacement(tmp_path):
    path = write_scenario(tmp_path)
    moved = (tmp_path / "map.xodr").rename(tmp_path / "other.xodr")
    with pytest.raises(InputError, match=f"line {line_of(path, 'LogicFile')}: the map .*map.xodr does not exist"):
        Player(path)
    assert Player(path, map_file=moved).files == (path, moved)
