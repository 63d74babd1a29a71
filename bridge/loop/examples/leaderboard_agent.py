"""An agent as CARLA's leaderboard takes it: it follows the plan by GNSS and compass, and brakes by its camera.

It imports nothing of simreal. Like `pixel_brake`, it tells cars by the blue that `draft` and `preview` give them.
"""

import math
from typing import Any

import carla
import numpy as np
from leaderboard.autoagents.autonomous_agent import AutonomousAgent, Track  # type: ignore[import-not-found]

WIDTH, HEIGHT, FOV_DEG, CAMERA_HEIGHT_M = 448, 256, 70, 1.6
EARTH_RADIUS_M = 6_378_137.0
TOWN_SPEED, BEND_SPEED = 8.0, 5.0
STANDING_GAP_M, HEADWAY_S, HALF_PATH_M = 8.0, 1.5, 0.9


def get_entry_point() -> str:
    return "PlanFollower"


class PlanFollower(AutonomousAgent):
    def set_global_plan(self, global_plan_gps: list[Any], global_plan_world_coord: list[Any]) -> None:
        """Keeps every point, where the base class keeps a few."""
        self.origin = global_plan_gps[0][0]
        self.path = np.array([self.metres(fix["lat"], fix["lon"]) for fix, _ in global_plan_gps])
        self.turns = np.array([option.name in ("LEFT", "RIGHT") for _, option in global_plan_gps])

    def setup(self, path_to_conf_file: str) -> None:
        self.track, self.passed, self.cruise = Track.SENSORS, 0, 0.0

    def sensors(self) -> list[dict[str, Any]]:
        level = {"x": 0.0, "y": 0.0, "z": 0.0, "roll": 0.0, "pitch": 0.0, "yaw": 0.0}
        lens = {"x": 0.7, "z": CAMERA_HEIGHT_M, "width": WIDTH, "height": HEIGHT, "fov": FOV_DEG}
        return [
            {"type": "sensor.camera.rgb", "id": "front", **level, **lens},
            {"type": "sensor.other.gnss", "id": "gps", **level},
            {"type": "sensor.other.imu", "id": "imu", **level},
            {"type": "sensor.speedometer", "id": "speed"},
        ]

    def run_step(self, input_data: dict[str, Any], timestamp: float) -> carla.VehicleControl:
        speed, compass = input_data["speed"][1]["speed"], input_data["imu"][1][6]
        offsets = self.path[self.passed : self.passed + 80] - self.metres(*input_data["gps"][1][:2])
        nearest = int(np.linalg.norm(offsets[:20], axis=1).argmin())
        self.passed += nearest
        sin, cos = math.sin(compass), math.cos(compass)
        forward, right = (offsets[nearest:] @ [[sin, cos], [cos, -sin]]).T

        self.cruise = self.cruise or max(speed, TOWN_SPEED)
        wanted = BEND_SPEED if self.turns[self.passed : self.passed + int(5 + 2 * speed)].any() else self.cruise
        free_m = min(self.free_m(input_data["front"][1], forward, right), len(self.path) - self.passed)
        wanted = min(wanted, max(free_m - STANDING_GAP_M, 0) / HEADWAY_S)
        aim = min(int(4 + 0.4 * speed), len(forward) - 1)
        steer = 8 * right[aim] / max(forward[aim] ** 2 + right[aim] ** 2, 1)
        throttle, brake = np.clip([0.4 * (wanted - speed), 0.4 * (speed - wanted) + (wanted < 0.3)], 0, 1).tolist()
        return carla.VehicleControl(throttle=throttle, steer=float(np.clip(steer, -1, 1)), brake=brake)

    def metres(self, latitude: float, longitude: float) -> np.ndarray:
        """East and north of the plan's start."""
        east = (longitude - self.origin["lon"]) * math.cos(math.radians(self.origin["lat"]))
        return np.radians([east, latitude - self.origin["lat"]]) * EARTH_RADIUS_M

    def free_m(self, bgra: np.ndarray, forward: np.ndarray, right: np.ndarray) -> float:
        """How far off the nearest car on the path is, going by the row in which its paint ends."""
        blue, green, red = np.moveaxis(bgra[HEIGHT // 2 + 2 :, :, :3].astype(np.int16), -1, 0)
        rows, columns = np.nonzero((blue - red > 40) & (blue - green > 25))
        focal_px = WIDTH / 2 / math.tan(math.radians(FOV_DEG / 2))
        away_m = focal_px * (CAMERA_HEIGHT_M - 0.25) / (rows + 2.5)
        aside_m = (columns + 0.5 - WIDTH / 2) * away_m / focal_px
        in_path = np.sort(away_m[np.abs(aside_m - np.interp(away_m, forward, right)) < HALF_PATH_M])
        return float(in_path[5]) if len(in_path) > 5 else math.inf
