import pytest

from bridge.sources.openscenario import Player, unsupported_elements
from generator.errors import InputError
from tests.bridge.sources.builders import (
    act,
    at_time,
    by_value,
    event,
    line_of,
    on_state,
    road,
    speed,
    start,
    state_at,
    tag,
    teleport,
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


def test_overrides_reach_what_depends_on_them_and_are_checked(tmp_path):
    path = write_scenario(tmp_path, head=declare(POSITIVE, kph=36, v="${$kph / 3.6}"), init={"Ego": start(0, "$v")})
    assert [state_at(Player(path, parameters=values), 0).speed for values in ({"kph": "72"}, {})] == [20, 10]
    for values, cause in [
        ({"kph": "-1"}, "must be greaterThan 0"),
        ({"kph": "fast"}, "parameter kph: .* not a number"),
    ]:
        with pytest.raises(InputError, match=f"line {line_of(path, 'kph')}: .*{cause}"):
            Player(path, parameters=values)
    with pytest.raises(InputError, match=r"no parameter 'mph' to set \(declared: kph, v\)"):
        Player(path, parameters={"mph": "1"})


def test_every_unsupported_element_is_listed(tmp_path):
    swarm = event(tag("GlobalAction/TrafficAction"), by_value(tag("UserDefinedValueCondition")))
    path = write_scenario(tmp_path, act(swarm, event(teleport(tag("Position/GeoPosition")), name="geo")))
    tags = ["<TrafficAction", "<UserDefinedValueCondition", "<GeoPosition"]
    found = [(error.place, error.cause) for error in unsupported_elements(path)]
    assert found == [(line_of(path, name), f"{name}> is not supported") for name in tags]
    assert unsupported_elements(write_scenario(tmp_path)) == []


def test_a_changed_map_or_catalog_is_read_again(tmp_path):
    head, body = (
        tag("CatalogLocations/VehicleCatalog/Directory", path="."),
        tag("CatalogReference", catalogName="Cars", entryName="car"),
    )
    worlds = []
    for size in (4, 4, 5):
        (tmp_path / "cars.xosc").write_text(tag("OpenSCENARIO/Catalog", vehicle(length=size), name="Cars"))
        worlds.append(Player(write_scenario(tmp_path, head=head, bodies={"Ego": body}, roads=road(y=size))).world)
    assert worlds[0].network is worlds[1].network
    assert [(w.entities["Ego"].body.size[0], w.entities["Ego"].state.place.y) for w in worlds] == [
        (4, 2),
        (4, 2),
        (5, 3),
    ]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_file_saved_another_way_plays_the_same(tmp_path, encoding, newline):
    path = write_scenario(tmp_path, init={"Ego": start(" 100 "), "Fußgänger": start("+5E1")})
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline=newline)
    assert [state_at(Player(path), 1, name).place.x for name in ("Ego", "Fußgänger")] == pytest.approx([110, 60])
