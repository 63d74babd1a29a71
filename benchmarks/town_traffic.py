"""Steady random traffic on any OpenDRIVE map, so that the end of a drive is as busy as its start."""

import math
import tempfile
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np

import bridge
from bridge.sources.opendrive import read_road_network
from bridge.sources.synthetic import random_weather

_KINDS = {"car": 0.45, "hatchback": 0.2, "van": 0.1, "truck": 0.1, "bus": 0.05, "motorcycle": 0.05, "bicycle": 0.05}
_SPACING_M, _TAKEN_SHARE, _SPEED = 16.0, 0.35, 7.0


def traffic_scenario(map_file: Path, random: np.random.Generator) -> str:
    """OpenSCENARIO in which everything keeps its lane at one speed. The map must be given when it is played."""
    places = [
        f'<LanePosition roadId="{road.id}" laneId="{lane.id}" s="{s}">'
        f'<Orientation type="absolute" h="{road.attitude(s)[0] + math.pi * (road.traffic_direction(lane.id) < 0)}"/>'
        "</LanePosition>"
        for road in read_road_network(map_file).roads.values()
        for s in np.arange(_SPACING_M / 2, road.length, _SPACING_M)
        for lane in road.section_at(s).lanes.values()
        if road.junction is None and lane.id and lane.type == "driving"
    ]
    taken = random.choice(places, round(_TAKEN_SHARE * len(places)), replace=False)
    kinds = ["car", *random.choice(list(_KINDS), len(taken) - 1, p=list(_KINDS.values()))]
    entities = (
        f'<ScenarioObject name="{number}">'
        f'<CatalogReference catalogName="vehicles" entryName="{kind}"/></ScenarioObject>'
        for number, kind in enumerate(kinds)
    )
    actions = (
        f"""<Private entityRef="{number}">
        <PrivateAction><TeleportAction><Position>{place}</Position></TeleportAction></PrivateAction>
        <PrivateAction><LongitudinalAction><SpeedAction>
        <SpeedActionDynamics dynamicsShape="step" value="0" dynamicsDimension="time"/>
        <SpeedActionTarget><AbsoluteTargetSpeed value="{_SPEED}"/></SpeedActionTarget>
        </SpeedAction></LongitudinalAction></PrivateAction></Private>"""
        for number, place in enumerate(taken)
    )
    return f"""<OpenSCENARIO><FileHeader revMajor="1" revMinor="2"/>
        <CatalogLocations><VehicleCatalog><Directory path="{files("scenarios")}/catalogs/vehicles"/></VehicleCatalog>
        </CatalogLocations><RoadNetwork/><Entities>{"".join(entities)}</Entities>
        <Storyboard><Init><Actions>{"".join(actions)}</Actions></Init></Storyboard></OpenSCENARIO>"""


def town_traffic(map_file: Path, seed: int, rig: str, seconds: float) -> bridge.Scene:
    """`traffic_scenario` under a random sky."""
    random = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "traffic.xosc")
        scenario.write_text(traffic_scenario(map_file, random), encoding="utf-8")
        scene = bridge.load(scenario, map=map_file, rig=rig, seconds=seconds)
    return replace(scene, weather=((0.0, random_weather(random)),))
