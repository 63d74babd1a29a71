"""Uses the pixels alone: keeps between the lane's lines, and brakes for a road user in its path.

It does not know its speed and has no throttle. It tells road users by their strong colours and dark feet, so it is made
for `draft` and `preview` by day, not for realistic video. The row at which a colour ends gives its distance.
"""

import cv2
import numpy as np

from bridge.loop import Briefing, Control, Observation

BRAKING_RANGE_M = 30.0
SHARP_M = 18.0
"""How far off the road is seen sharply."""
HOLD_S = 0.6
"""How long the brake stays on after a sighting, since generated frames flicker."""
LEAST_PIXELS = 4
HALF_LANE_M, AIM_M = 1.75, 20.0


class Agent:
    def reset(self, briefing: Briefing) -> None:
        self.camera = max(briefing.rig.cameras, key=lambda camera: camera.ego_from_camera[0, 2])
        self.vehicle, self.brake_until_s = briefing.vehicle, -1.0

    def act(self, seen: Observation) -> Control:
        picture = seen.frames[self.camera.name]
        offset, slope = self.lane(picture)
        if self.path_is_blocked(picture, offset, slope):
            self.brake_until_s = seen.time_s + HOLD_S
        steer = self.vehicle.control_for(0.0, 2 * (offset + slope * AIM_M) / AIM_M**2).steer
        return Control(steer=steer, brake=float(seen.time_s < self.brake_until_s))

    def lane(self, picture: np.ndarray) -> tuple[float, float]:
        """The middle of the lane, as left = offset + slope * forward: the line with most paint on both sides."""
        ridges = cv2.morphologyEx(picture.min(axis=2), cv2.MORPH_TOPHAT, np.ones((1, picture.shape[1] // 16), np.uint8))
        forward, left = self.places(ridges > 40, picture, height_m=0.0)
        forward, left = forward[forward < SHARP_M], left[forward < SHARP_M]
        offsets, slopes = np.meshgrid(np.linspace(-1, 1, 21), np.linspace(-0.1, 0.1, 21))
        misses = np.abs(np.abs(left - offsets[..., None] - slopes[..., None] * forward) - HALF_LANE_M)
        # A far pixel stands for more road. Where paint is scarce, straight on wins.
        votes = (np.exp(-((misses / 0.3) ** 2)) * forward**2).sum(axis=2) + 1000
        best = (votes * (1 - 0.2 * offsets**2 - 20 * slopes**2)).argmax()
        return float(offsets.flat[best]), float(slopes.flat[best])

    def path_is_blocked(self, picture: np.ndarray, offset: float, slope: float) -> bool:
        red, green, blue = np.moveaxis(picture.astype(np.int16), -1, 0)
        cars = (blue - red > 40) & (blue - green > 25)
        reach = np.ones((picture.shape[0] // 10, 3), np.uint8)
        over_a_car = cv2.dilate(cars.astype(np.uint8), reach, anchor=(1, 0)) > 0
        walkers = (red - green > 45) & (red - blue > 40) & ~over_a_car  # Tail lights are red too.
        # Legs and wheels show before a colour does, in a small picture.
        brightness = picture.max(axis=2)
        road = np.median(brightness[-len(picture) // 6 :, picture.shape[1] // 3 : -picture.shape[1] // 3])
        # Each with the height at which it ends, and how far aside and ahead it matters: a walker may be about to cross.
        for mask, height_m, half_width_m, range_m in [
            (cars, 0.25, 0.9, BRAKING_RANGE_M),
            (walkers, 0.6, 2.2, BRAKING_RANGE_M),
            (brightness < 0.5 * road, 0.0, 1.3, SHARP_M),
        ]:
            forward, left = self.places(mask, picture, height_m)
            in_path = (forward < range_m) & (np.abs(left - offset - slope * forward) < half_width_m)
            if in_path.sum() >= LEAST_PIXELS:
                return True
        return False

    def places(self, mask: np.ndarray, picture: np.ndarray, height_m: float) -> tuple[np.ndarray, np.ndarray]:
        """Metres forward and to the left of the marked pixels below the horizon, if they show things this high."""
        rows, columns = np.nonzero(mask)
        pose, intrinsics = self.camera.ego_from_camera, self.camera.intrinsics_at(picture.shape[1], picture.shape[0])
        rays = pose[:3, :3] @ np.linalg.inv(intrinsics) @ np.stack([columns + 0.5, rows + 0.5, np.ones(len(rows))])
        rays = rays[:, rays[2] < -1e-3]
        forward, left = pose[:2, 3:] + rays[:2] * (pose[2, 3] - height_m) / -rays[2]
        return forward, left
