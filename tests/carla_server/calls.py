"""The remote calls. A method is named after its call, and returns the value, or None if the call has none."""

from math import cos, degrees, radians, sin

from tests.carla_server import wire
from tests.carla_server.geometry import attached
from tests.carla_server.motion import MAX_STEERING, WHEELBASE_M
from tests.carla_server.script import NO_BOX
from tests.carla_server.world import BLUEPRINTS, RefusalError

_SPAWN, _DESTROY, _CONTROL, _TRANSFORM, _PHYSICS, _AUTOPILOT, _LIGHTS = 0, 1, 2, 6, 14, 16, 18
_ANY_LABEL = 255


class Calls:
    def __init__(self, streams):
        self._streams, self._world, self._script = streams, streams.world, streams.world.script

    def version(self):
        return self._script.version

    def get_episode_info(self):
        return [self._world.episode, [wire.token(wire.STATE_STREAM, self._streams.port)]]

    def get_sensor_token(self, stream):
        self._streams.expect(stream)
        return [wire.token(stream, self._streams.port)]

    def get_episode_settings(self):
        return self._world.settings

    def set_episode_settings(self, settings):
        self._world.settings = settings
        return self._world.frame

    async def tick_cue(self):
        await self._streams.step()
        return self._world.frame

    def get_required_files(self, folder):
        return []

    def query_lights_state(self, endpoint):
        return []

    def get_map_info(self):
        return [f"Carla/Maps/{self._world.town}", [wire.transform(pose) for pose in self._script.spawn_points]]

    def get_map_data(self):
        return self._script.towns[self._world.town]

    def get_available_maps(self):
        return [f"/Game/Carla/Maps/{town}" for town in self._script.towns]

    def load_new_episode(self, name, reset_settings, layers):
        self._world.load(name.rpartition("/")[2] or self._world.town, reset_settings)

    def copy_opendrive_to_file(self, text, parameters):
        self._script.towns["OpenDriveMap"] = text

    def get_weather_parameters(self):
        return list(self._world.weather)

    def set_weather_parameters(self, weather):
        self._world.weather = weather

    def get_environment_objects(self, label):
        return [
            [wire.transform((*item.box[0], *item.box[2])), wire.box(item.box), item.id, f"SM_{item.id}", item.label]
            for item in self._script.scenery
            if label in (item.label, _ANY_LABEL)
        ]

    def get_actor_definitions(self):
        return [
            wire.definition(uid, type_id, {"role_name": "default", **attributes})
            for uid, (type_id, (attributes, _)) in enumerate(BLUEPRINTS.items(), 1)
        ]

    def get_actors_by_id(self, ids):
        return [wire.actor(self._world.actors[one], self._streams.port) for one in ids if one in self._world.actors]

    def get_actor_bounding_box(self, actor_id):
        return wire.box(self._world.actors[actor_id].box if actor_id in self._world.actors else NO_BOX, actor_id)

    def spawn_actor(self, description, transform):
        return self.spawn_actor_with_parent(description, transform, 0)

    def spawn_actor_with_parent(self, description, transform, parent, *attachment):
        attributes = {name: value for name, _, value in description[2]}
        one = self._world.spawn(description[1], attributes, wire.pose(transform), parent)
        return wire.actor(one, self._streams.port)

    def destroy_actor(self, actor_id):
        del self._world.actors[self._world.find(actor_id).id]
        return True

    def set_actor_transform(self, actor_id, transform):
        self._world.find(actor_id).pose = wire.pose(transform)

    def set_actor_simulate_physics(self, actor_id, enabled):
        self._world.find(actor_id).physics = enabled

    def set_actor_target_velocity(self, actor_id, velocity):
        one = self._world.find(actor_id)
        one.speed = velocity[0] * cos(radians(one.pose[4])) + velocity[1] * sin(radians(one.pose[4]))

    def get_physics_control(self, actor_id):
        one = self._world.find(actor_id)
        corners = [(ahead * WHEELBASE_M / 2, side * 0.8) for ahead in (1, -1) for side in (-1, 1)]
        return wire.physics_control(
            [(degrees(MAX_STEERING) * (x > 0), attached(one.pose, (x, y, 0.35, 0, 0, 0))[:3]) for x, y in corners]
        )

    def apply_control_to_vehicle(self, actor_id, control):
        self._world.find(actor_id).control = control

    def set_traffic_light_state(self, actor_id, state):
        self._world.find(actor_id).light_state = state

    def freeze_all_traffic_lights(self, frozen):
        self._world.lights_frozen = frozen

    async def apply_batch(self, commands, do_tick):
        results = [self._command(*command) for (command,) in commands]
        if do_tick:
            await self._streams.step()
        return results

    def _command(self, index, fields, spawned=None):
        try:
            if index == _SPAWN:
                parent = fields[2][1] if fields[2][0] else 0
                actor_id = self.spawn_actor_with_parent(fields[0], fields[1], parent)[0]
                for (command,) in fields[-1]:
                    self._command(*command, spawned=actor_id)
                return [[1, actor_id]]
            actions = {
                _DESTROY: self.destroy_actor,
                _CONTROL: self.apply_control_to_vehicle,
                _TRANSFORM: self.set_actor_transform,
                _PHYSICS: self.set_actor_simulate_physics,
                _AUTOPILOT: self.set_actor_autopilot,
                _LIGHTS: lambda *_: None,
            }
            actions[index](spawned or fields[0], *fields[1:])
            return [[1, spawned or fields[0]]]
        except RefusalError as refusal:
            return [[0, [str(refusal)]]]

    # The traffic manager runs in the client, and asks the server only for these.

    def is_traffic_manager_running(self, port):
        return False

    def add_traffic_manager_running(self, address):
        return True

    def destroy_traffic_manager(self, port):
        return True

    def set_actor_autopilot(self, actor_id, *enabled):
        self._world.find(actor_id)

    def reset_all_traffic_lights(self):
        pass

    def get_vehicle_light_states(self):
        return []

    # Not CARLA's: for tests to steer and inspect the server.

    async def test_advance(self, ticks):
        for _ in range(ticks):
            await self._streams.step()
        return self._world.frame

    def test_free_run(self):
        self._world.settings[0] = False

    async def test_await_call(self, method, count):
        while self._streams.calls[method] < count:
            self._streams.called.clear()
            await self._streams.called.wait()

    def test_spawn(self, type_id, attributes, pose):
        return self._world.spawn(type_id, attributes, pose).id

    def test_state(self):
        world = self._world
        state = {"frame": world.frame, "town": world.town, "settings": world.settings, "weather": list(world.weather)}
        return state | {"actors": list(world.actors), "frozen": world.lights_frozen, "calls": dict(self._streams.calls)}

    def test_history(self):
        return list(self._streams.history)
