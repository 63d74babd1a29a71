"""A recorded drive as 3D Gaussians that can be drawn from anywhere and searched in words. This module loads at once."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.reconstruction.world import Reconstruction
    from bridge.scene import Scene

DEFAULT_OUT, MIN_PSNR_DB = "reconstruction", 22.0
HEADER_FILE = "reconstruction.json"


def stored_beside(scene: "Scene") -> "Reconstruction | None":
    """The reconstruction from whose folder the scene was loaded, if any. Without one, torch is not loaded."""
    from bridge.scene.folder import HEADER

    stored = next((file.absolute().parent for file in scene.origin.files if file.name == HEADER), None)
    if stored is None or stored.name != "scene" or not (stored.parent / HEADER_FILE).is_file():
        return None
    from bridge.reconstruction.world import Reconstruction

    return Reconstruction(stored.parent)
