"""Loopback ports that no other sandbox can take."""

import random
import socket

from .errors import SandboxError

# Below the kernel's ephemeral range, so no outgoing connection takes a port while its server is down.
_RANGE = range(20000, 30000)
_claims: list[socket.socket] = []


def reserve() -> int:
    """Return a free port that is this process's until it exits."""
    for port in random.sample(_RANGE, 500):
        claim = socket.socket(socket.AF_UNIX)
        try:
            # An abstract socket is a lock that all users share and that the kernel releases.
            claim.bind(f"\0gpufleet-sandbox-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
        else:
            _claims.append(claim)
            return port
    raise SandboxError(f"Found no free port between {_RANGE.start} and {_RANGE.stop}")
