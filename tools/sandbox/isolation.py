"""Network namespaces that have only loopback, for programs that listen on every interface."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .errors import SandboxError

_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_SIOCGIFFLAGS = 0x8913
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_IFREQ = struct.Struct("16sH22x")


def run_isolated(command: Sequence[str]) -> NoReturn:
    """Become `command`, in the namespaces that `unshare --map-root-user --net` makes."""
    if sys.platform != "linux":
        raise SandboxError("The sandbox needs Linux")
    maps = {"setgroups": "deny", "uid_map": f"0 {os.geteuid()} 1", "gid_map": f"0 {os.getegid()} 1"}
    try:
        _unshare(_CLONE_NEWUSER)
        for name, content in maps.items():
            Path("/proc/self", name).write_text(content)
        enter_new_network()
    except OSError as error:
        raise SandboxError(f"This machine does not let a user make a network namespace: {error}") from error
    try:
        os.execvp(command[0], list(command))
    except OSError as error:
        raise SandboxError(f"Cannot run {command[0]}: {error.strerror}") from error


def enter_new_network() -> None:
    """Move the calling thread, and what it starts from now on, to a network of its own."""
    _unshare(_CLONE_NEWNET)
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, _IFREQ.pack(b"lo", _flags("lo") | _IFF_UP))


def require_isolation(option: str) -> None:
    # Some kernels put tunnel devices in every namespace, but leave them down.
    active = [name for _, name in socket.if_nameindex() if _flags(name) & _IFF_UP]
    if active != ["lo"]:
        raise SandboxError(
            f"{option} needs a network namespace that has only loopback, because its programs listen on every "
            "interface. Run `python -m tools.sandbox prepare --neighbours`, then "
            "`python -m tools.sandbox isolated -- <command>`."
        )


def _flags(interface: str) -> int:
    with socket.socket() as handle:
        return _IFREQ.unpack(fcntl.ioctl(handle, _SIOCGIFFLAGS, _IFREQ.pack(interface.encode(), 0)))[1]


def _unshare(flags: int) -> None:
    # os.unshare needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
