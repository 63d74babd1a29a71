"""Uses the pixels alone: rolls straight on, and stops for a road user in its path. It does not even know its speed.

It tells road users by their strong colours, so it is made for `draft` and `preview` by day, not for realistic video.
The row at which one meets the ground gives its distance.
"""

import cv2
import numpy as np

from bridge.loop import Briefing, Control, Observation

BRAKING_RANGE_M = 30.0
HALF_WIDTH_M = {"vehicle": 1.0, "walker": 2.6}
"""How far to the side each kind counts as in the path: those on foot or on a bicycle may be about to cross it."""
HOLD_S = 1.0
"""How long the brake stays on after a sighting, since generated frames flicker."""
LEAST_PIXELS = 3


class Agent:
    def reset(self, briefing: Briefing) -> None:
        self.camera = max(briefing.rig.cameras, key=lambda camera: camera.ego_from_camera[0, 2])
        self.brake_until_s = -1.0

    def act(self, seen: Observation) -> Control:
        if self.clear_distance_m(seen.frames[self.camera.name]) < BRAKING_RANGE_M:
            self.brake_until_s = seen.time_s + HOLD_S
        return Control(brake=1.0 if seen.time_s < self.brake_until_s else 0.0)

    def clear_distance_m(self, picture: np.ndarray) -> float:
        """From the camera to the nearest road user in the path."""
        height, width, _ = picture.shape
        ray_from_pixel = self.camera.ego_from_camera[:3, :3] @ np.linalg.inv(self.camera.intrinsics_at(width, height))
        _, camera_y, camera_z = self.camera.ego_from_camera[:3, 3]
        red, green, blue = np.moveaxis(picture.astype(np.int16), -1, 0)
        masks = {"vehicle": (blue - red > 50) & (blue - green > 35), "walker": (red - green > 35) & (red - blue > 35)}
        # Each kind's colour ends this far above the ground: a car's at its sills, and a walker's at the waist.
        ends_m = {"vehicle": 0.25, "walker": 0.6}
        columns, rows = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
        below_horizon = ray_from_pixel[2, 0] * columns + ray_from_pixel[2, 1] * rows + ray_from_pixel[2, 2] < 0
        nearest_m = np.inf
        for kind, mask in masks.items():
            _, _, blobs, _ = cv2.connectedComponentsWithStats((mask & below_horizon).astype(np.uint8))
            for left, top, across, down, pixels in blobs[1:]:
                feet = ray_from_pixel @ np.array([[left, left + across], [top + down] * 2, [1, 1]])
                ahead, aside = feet[:2] * (camera_z - ends_m[kind]) / -feet[2]
                in_path = aside.min() + camera_y < HALF_WIDTH_M[kind] and aside.max() + camera_y > -HALF_WIDTH_M[kind]
                if pixels >= LEAST_PIXELS and in_path:
                    nearest_m = min(nearest_m, ahead.min())
        return float(nearest_m)
