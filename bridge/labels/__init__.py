"""What is where in each picture: 2D boxes, truncation, visibility and velocities."""

from bridge.labels.boxes_2d import camera_labels
from bridge.labels.files import read_labels, write_labels
from bridge.labels.motion import velocities

__all__ = ["camera_labels", "read_labels", "velocities", "write_labels"]
