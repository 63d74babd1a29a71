"""What a test tells the server to do. Axes and units are CARLA's, and a tick counts from the server's start."""

from dataclasses import dataclass, field

ORIGIN = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
SEDAN = ((0.0, 0.0, 0.72), (2.45, 1.06, 0.75), (0.0, 0.0, 0.0))
NO_BOX = ((0.0, 0.0, 0.0),) * 3
CLEAR_NOON = (5, 0, 0, 10, -1, 45, 2, 0.75, 0.1, 0, 1, 0.03, 0.0331, 0)

STRAIGHT_ROAD = """<?xml version="1.0"?>
<OpenDRIVE><header revMajor="1" revMinor="4"/>
<road id="1" length="1000" junction="-1">
<planView><geometry s="0" x="-200" y="0" hdg="0" length="1000"><line/></geometry></planView>
<elevationProfile><elevation s="0" a="0" b="0" c="0" d="0"/></elevationProfile>
<lanes><laneSection s="0">
<left><lane id="1" type="driving"><width sOffset="0" a="3.5" b="0" c="0" d="0"/></lane></left>
<center><lane id="0" type="none"><roadMark sOffset="0" type="solid" color="yellow"/></lane></center>
<right><lane id="-1" type="driving"><width sOffset="0" a="3.5" b="0" c="0" d="0"/></lane></right>
</laneSection></lanes></road></OpenDRIVE>"""


@dataclass
class Actor:
    id: int
    type_id: str
    pose: tuple = ORIGIN
    """x, y, z, pitch, yaw, roll; relative to the parent if there is one."""
    rates: tuple = ORIGIN
    """Change of the pose in a second."""
    attributes: dict = field(default_factory=dict)
    box: tuple = SEDAN
    """Centre, half-size, and pitch, yaw, roll."""
    tags: tuple = ()
    parent: int = 0
    born: int = 0
    dies: int | None = None
    jumps: dict = field(default_factory=dict)
    """The pose that it is put in, by tick."""
    light_states: tuple = (0,)
    """A traffic light goes through these, one a tick, unless lights are frozen."""
    light_state: int = 0
    signal: str = ""
    control: list | None = None
    speed: float = 0.0
    physics: bool = True


@dataclass
class Scenery:
    id: int
    label: int
    box: tuple
    """In the world."""


@dataclass
class ImageFaults:
    """By tick."""

    dropped: tuple = ()
    delays: dict = field(default_factory=dict)
    """How many ticks late an image is. Unequal delays put images out of order."""


@dataclass
class Script:
    actors: list = field(default_factory=list)
    scenery: list = field(default_factory=list)
    version: str = "0.9.16"
    town: str = "Straight"
    towns: dict = field(default_factory=lambda: {"Straight": STRAIGHT_ROAD})
    """OpenDRIVE text by name."""
    spawn_points: tuple = tuple((20.0 * index, 1.75, 0.3, 0.0, 0.0, 0.0) for index in range(8))
    synchronous: bool = True
    step_s: float | None = 0.05
    variable_steps_s: tuple = (0.021, 0.034, 0.017, 0.043)
    """Taken in turn while no fixed step is set."""
    free_run_hz: float = 100.0
    solid: bool = False
    """Whether a driven vehicle stops just short of a box in its way, instead of passing through."""
    no_rendering: bool = False
    weather: dict = field(default_factory=dict)
    """The 14 parameters, by the tick at which they are set."""
    images: ImageFaults = field(default_factory=ImageFaults)
    silent_ticks: tuple = ()
    """Ticks whose world state is not sent."""
    refused: dict = field(default_factory=dict)
    """Calls that fail, each after this many successes."""
    dies_at: int | None = None
    hangs_at: int | None = None
    lifetime_s: float = 120.0
