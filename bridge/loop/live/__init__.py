"""`--live`: a page on loopback that shows a run as it happens, and whose keyboard can drive it."""

from bridge.loop.live.view import LiveView

__all__ = ["LiveView"]
