"""`simreal train`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def train(
    config: Annotated[
        str, Argument(metavar="CONFIG", help="A recipe: draft, paper, finetune, lora, ask, or a YAML file.")
    ],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="The run's folder (default runs/<the recipe's name>).")
    ] = None,
    changes: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Change a key of the recipe, as in data.nuscenes.path=DIR. Repeatable."
        ),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Start again instead of resuming.")] = False,
) -> None:
    """Train a model. Run it again to resume; the finished folder works as --model."""
    from generator.understanding.recipe import is_assistant_recipe

    if answers := is_assistant_recipe(config):
        from bridge.understanding.training import train_assistant as train_recipe
    else:
        from bridge.training import train_recipe

    folder = out or Path("runs", Path(config).stem)
    train_recipe(config, folder, changes=changes or (), overwrite=overwrite, progress=True)
    if os.environ.get("RANK", "0") == "0":
        print(f"Trained. Use it with --{'assistant' if answers else 'model'} {folder}")
