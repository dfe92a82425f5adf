"""Fetches a release asset from a path or a URL."""

from __future__ import annotations

import contextlib
import hashlib
import os
import random
import re
import tempfile
import time
from http.client import HTTPException, InvalidURL
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlsplit, urlunsplit

from ansible.module_utils.urls import open_url

from .limits import MAX_MANIFEST_BYTES

RELEASES = "https://github.com/kubernetes-sigs/kueue/releases/download"
_ATTEMPTS = 3
_TIMEOUT_SECONDS = 20


def is_url(source: str) -> bool:
    return source.startswith(("https://", "http://"))


def shown(source: str) -> str:
    """Return a source for use in messages, without a URL's password or signed query."""
    if "://" not in source:
        return source
    scheme, _, rest = re.split(r"[?#]", source)[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"


def beside(source: str, name: str) -> str:
    if not is_url(source):
        return str(Path(source).with_name(name))
    parts = urlsplit(source)
    return urlunsplit(parts._replace(path=f"{parts.path.rpartition('/')[0]}/{name}"))


def fetch(source: str, checksum: str | None = None) -> bytes:
    """Return the content, or raise ValueError with the cause."""
    # Cache immutable downloads, so that a scheduled run does not depend on the download site.
    immutable = is_url(source) and (checksum or source.startswith(RELEASES))
    cached = _cache_folder() / hashlib.sha256(f"{source} {checksum}".encode()).hexdigest() if immutable else None
    if cached:
        with contextlib.suppress(ValueError):
            return _verified(_read_file(cached), checksum)
    content = _verified(_download(source) if is_url(source) else _read_file(Path(source)), checksum)
    if cached:
        with contextlib.suppress(OSError):
            cached.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as partial:
                partial.write(content)
            os.replace(partial.name, cached)
    return content


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gpufleet" / "downloads"


def _read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_MANIFEST_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from error


def _download(url: str) -> bytes:
    attempt = 1
    while True:
        try:
            with open_url(url, timeout=_TIMEOUT_SECONDS, unredirected_headers=["Authorization"]) as response:
                content: bytes = response.read(MAX_MANIFEST_BYTES + 1)
                # Cut at the end of a document, a manifest would still parse, and the rest would be pruned.
                if len(content) <= MAX_MANIFEST_BYTES and response.length:
                    raise HTTPException("the download was cut short")
                return content
        except (ValueError, InvalidURL) as error:
            # These errors may quote the URL. A certificate error is a ValueError too, but arrives wrapped.
            raise ValueError("is not a valid URL") from error
        except (OSError, HTTPException) as error:
            if attempt == _ATTEMPTS or (isinstance(error, HTTPError) and error.code < 500 and error.code != 429):
                raise ValueError(
                    f"cannot be downloaded ({error}). Without internet, set gpufleet_kueue_manifest to a local copy"
                ) from error
        time.sleep(attempt * random.uniform(0.5, 1))
        attempt += 1


def _verified(content: bytes, checksum: str | None) -> bytes:
    if len(content) > MAX_MANIFEST_BYTES:
        raise ValueError(f"is larger than the limit of {MAX_MANIFEST_BYTES // 2**20} MiB")
    if checksum:
        algorithm = checksum.partition(":")[0]
        actual = f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"
        if actual != checksum:
            raise ValueError(f"has the checksum {actual}, but gpufleet_kueue_checksum is {checksum}")
    return content
