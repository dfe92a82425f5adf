"""A kubeconfig file that only its owner can read."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from .._kube import yaml_text
from .._kube.failure import Failure
from .._kube.kubeconfig import new_kubeconfig
from .._kube.objects import Obj

_HEADER = "# Written by gpufleet.kueue."


def check_destination(path: Path) -> None:
    """Refuse to overwrite a file that this module did not write, such as an administrator's own kubeconfig."""
    try:
        with path.open("rb") as file:
            start = file.read(len(_HEADER))
    except FileNotFoundError:
        if not path.parent.is_dir():
            raise Failure(f"dest: the folder {path.parent} does not exist.") from None
    except OSError as error:
        raise Failure(f"dest: cannot use {path}: {error.strerror}.") from error
    else:
        if start not in (b"", _HEADER.encode()):
            raise Failure(f"dest: {path} exists and was not written by this module. Remove it, or choose another.")


def write_kubeconfig(path: Path, cluster: Obj, namespace: str, account: str, token: str, expires: str) -> None:
    kubeconfig = new_kubeconfig(f"{account}.{namespace}", cluster, {"token": token}, namespace=namespace)
    try:
        # Created with mode 0600, so the token is never readable by others, not even briefly.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
            file.write(f"{_HEADER} The token expires at {expires}.\n{yaml_text.dump(kubeconfig)}")
        os.replace(file.name, path)
    except OSError as error:
        raise Failure(f"dest: cannot write {path}: {error.strerror}.") from error
