"""Checks of the numbers that evaluations take. They are quick to import, so a batch makes them before any job."""

from generator.errors import InputError


def check_counts(**counts: tuple[int | None, int]) -> None:
    """Each option's value, with the least that it may be."""
    for name, (value, least) in counts.items():
        if value is not None and (not isinstance(value, int) or value < least):
            option = "--" + name.replace("_", "-")
            raise InputError(f"must be a whole number of at least {least}, not {value}", place=option)


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"must be from 0 to 1, not {threshold:g}", place="--min-adherence")
