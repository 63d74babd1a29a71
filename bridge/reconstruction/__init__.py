"""A recorded drive as 3D Gaussians that can be drawn from anywhere and searched in words. This module loads at once."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.reconstruction.world import Reconstruction
    from bridge.scene import Scene

DEFAULT_OUT, MIN_PSNR_DB = "reconstruction", 22.0
HEADER_FILE = "reconstruction.json"


def stored_beside(scene: "Scene") -> "Reconstruction | None":
    """The reconstruction from whose folder the scene was loaded, if any. Without one, torch is not loaded."""
    from bridge.points.recordings import output_of

    if (folder := output_of(scene)) is None or not (folder / HEADER_FILE).is_file():
        return None
    from bridge.reconstruction.world import Reconstruction

    return Reconstruction(folder)
