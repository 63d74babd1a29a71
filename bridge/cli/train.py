"""`simreal train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def train(
    config: Annotated[str, Argument(metavar="CONFIG", help="A recipe: draft, or a YAML file.")],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="The run's folder (default runs/<the recipe's name>).")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again instead of resuming.")] = False,
) -> None:
    """Train a model. Run it again to resume; the finished folder works as --model."""
    from bridge.training import PreviewClips
    from generator.training import run
    from generator.training.recipe import read_recipe

    recipe, folder = read_recipe(config), out or Path("runs", Path(config).stem)
    run.train(recipe, PreviewClips(recipe.data, recipe.model.size), folder, overwrite)
    print(f"Trained. Use it with --model {folder}")
