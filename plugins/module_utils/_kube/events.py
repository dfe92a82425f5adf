"""Events, which `kubectl describe` shows beside an object."""

from __future__ import annotations

from datetime import UTC, datetime

from .client import Client
from .kinds import KindInfo
from .names import MANAGED_BY
from .objects import Obj

EVENT = KindInfo("Event", "v1", "events", True)
_LONGEST_MESSAGE = 1024


def send_warning(client: Client, about: Obj, reason: str, message: str) -> None:
    """`about` has the object's apiVersion, kind, namespace, name and uid."""
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    event = {
        "metadata": {"generateName": f"{MANAGED_BY}-"},
        "involvedObject": about,
        "type": "Warning",
        "reason": reason,
        "message": message[:_LONGEST_MESSAGE],
        "source": {"component": MANAGED_BY},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    client.create(EVENT.path(about["namespace"]), event)
