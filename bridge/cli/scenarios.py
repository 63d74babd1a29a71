"""`simreal scenarios`."""

from bridge.cli.table import print_table


def scenarios() -> None:
    """List the library's corner cases. Each name works as a SOURCE."""
    from bridge.library import library_descriptions

    print_table(list(library_descriptions().items()))
