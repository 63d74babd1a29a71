"""`simreal eval`."""

import typer

evaluate = typer.Typer(help="Score a model or a rendered video.", rich_markup_mode=None)
