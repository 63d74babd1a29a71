"""Weights from the Hugging Face hub, through its local cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from generator.errors import InputError
from generator.settings import HubFile, HubRepo


def local_file(source: HubFile | Path) -> Path:
    return fetch_file(source) if isinstance(source, HubFile) else source


def local_folder(source: HubRepo | Path, folders: tuple[str, ...]) -> Path:
    return fetch_folders(source, folders) if isinstance(source, HubRepo) else source


def fetch_file(source: HubFile) -> Path:
    with _explained(source):
        return Path(huggingface_hub.hf_hub_download(source.repo, source.file, revision=source.revision))


def fetch_folders(source: HubRepo, folders: tuple[str, ...]) -> Path:
    """A snapshot of those folders, without the copies of their weights in float16 or as pickles."""
    with _explained(source):
        return Path(
            huggingface_hub.snapshot_download(
                source.repo,
                revision=source.revision,
                allow_patterns=[f"{folder}/*" for folder in folders],
                ignore_patterns=["*.fp16*", "*.bin"],
            )
        )


@contextmanager
def _explained(source: HubRepo) -> Iterator[None]:
    access = f"accept the licence at https://huggingface.co/{source.repo} and log in with `hf auth login`"
    try:
        yield
    except errors.GatedRepoError as error:
        raise InputError(f"these weights are gated: {access}", source.repo) from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(f"not found on the hub; if the name is right, {access}", source.repo) from error
    except errors.LocalEntryNotFoundError as error:
        cause = "not in the local cache, and the hub cannot be reached or refused the request"
        advice = f"go online, {access}; or name a local copy in a model YAML file"
        raise InputError(f"{cause}: {advice}", source.repo) from error
    # A broken transfer raises the errors of whichever HTTP library this version of the hub's client uses.
    except Exception as error:
        raise InputError(f"the download failed: {error}", source.repo) from error
