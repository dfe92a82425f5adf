"""Writes a module's files on the controller, so that they never pass through Jinja."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from ..module_utils._kube.failure import Failure


def absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def file_name_of(host: str) -> str:
    """Hosts are often named after a kubeconfig context, whose name can hold slashes."""
    return quote(host, safe="")


def write_files(texts: Mapping[Path, str], variable: str) -> list[str]:
    for path, text in texts.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # A web server that publishes the folder must never see half a page.
            partial = path.with_name(f".{path.name}.{os.getpid()}")
            partial.write_text(text, encoding="utf-8", newline="")
            partial.replace(path)
        except OSError as error:
            raise Failure(f"{variable}: cannot write to {path.parent}: {error.strerror}.") from error
    return list(map(str, texts))
