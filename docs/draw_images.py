"""Redraws the README's GIF from the output of `make demo`, and the picture of the preview.

make demo && python -m docs.draw_images
"""

from pathlib import Path

import imageio.v2 as imageio
import numpy as np
from PIL import Image

import bridge
from bridge.projection.preview import Preview

IMAGES = Path(__file__).parent / "images"


def main() -> None:
    with imageio.get_reader("out/surround.mp4") as video:
        frames = [Image.fromarray(frame) for frame in video][::2]
    palette = Image.fromarray(np.vstack(frames[::4])).quantize(96, Image.Quantize.FASTOCTREE, kmeans=2)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(IMAGES / "draft.gif", save_all=True, append_images=rest, duration=200, loop=0, optimize=True)

    scenes = (bridge.load("cut_in", rig="front", seconds=3, weather=weather) for weather in ("day", "rain", "night"))
    pictures = [Preview(scene, (336, 192)).color(22)[0] for scene in scenes]
    Image.fromarray(np.hstack(pictures)).save(IMAGES / "preview.jpg", quality=88)


if __name__ == "__main__":
    main()
