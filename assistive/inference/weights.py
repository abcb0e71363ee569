"""Downloads the backbone's weights, and caches the files derived from them."""

import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_cache_path

from assistive.common.errors import UserError
from assistive.common.files import save_bytes

log = logging.getLogger(__name__)
REPOSITORY, FILENAME = "facebook/dinov2-small", "model.safetensors"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
"""The hub commit whose `FILENAME` has the digest `SHA256`. The `main` branch can change."""
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
"""The heads are trained on exactly these weights, and are invalid with any others."""


def get_cache_path(name: str) -> Path:
    """Return the path of the cache file `name`, keyed by the digest of the weights."""
    return user_cache_path("assistive", appauthor=False) / "models" / f"dinov2-small-{SHA256[:8]}-{name}"


def load_cached[T](name: str, build: Callable[[], bytes], load: Callable[[Path], T]) -> T:
    """Return `load` of the cache file `name`. If it is missing or `load` raises, `build` it once."""
    path = get_cache_path(name)
    if path.exists():
        try:
            return load(path)
        except Exception as error:  # Each runtime has its own exception types for a corrupt file.
            log.warning("Rebuilding %s, which failed to load (%s).", path, type(error).__name__)
    try:
        # `build` can take minutes, so check first that its result can be stored.
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UserError(f"Cannot write to {path.parent}: {error.strerror}.") from None
    save_bytes(path, build())
    return load(path)


def fetch_weights(directory: str | None) -> Path:
    """Return the path of the verified weights: in `directory` if given, otherwise in the hub's cache."""
    if directory:
        path = Path(directory).expanduser() / FILENAME
    elif cached_path := _find_cached_weights():
        return cached_path
    else:
        path = _download_weights()
    if not _has_expected_digest(path):
        raise UserError(f"{path} is damaged, or is not the file of {REPOSITORY}. Delete it and get it again.")
    return path


def _has_expected_digest(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == SHA256
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. It is the file of {REPOSITORY}.") from None


def _find_cached_weights() -> Path | None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # The library reads it on import.
    from huggingface_hub import try_to_load_from_cache

    # An install that downloaded `main` can hold the same weights under another commit.
    for revision in (REVISION, "main"):
        path = try_to_load_from_cache(REPOSITORY, FILENAME, revision=revision)
        if isinstance(path, str) and _has_expected_digest(Path(path)):
            return Path(path)
    return None


def _download_weights() -> Path:
    from huggingface_hub import hf_hub_download

    print(f"Downloading {REPOSITORY} (88 MB). This is needed once.", file=sys.stderr, flush=True)
    try:
        # Any cached copy has failed verification, so `force_download` replaces it.
        return Path(hf_hub_download(REPOSITORY, FILENAME, revision=REVISION, force_download=True))
    except Exception as error:
        raise UserError(
            f"Cannot download {REPOSITORY} ({type(error).__name__}). Connect to the internet once, or put "
            f"its {FILENAME} in a folder and name that in the profile as inference.weights."
        ) from None
