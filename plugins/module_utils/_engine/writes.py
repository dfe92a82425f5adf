"""The kinds of write. Each can be repeated, so a lost reply or an interrupted run does no harm."""

from __future__ import annotations

from typing import Any

from .._kube.client import ApiError, Client
from .._kube.kinds import KNOWN_KINDS
from .._kube.objects import Obj
from .._stages.kai.services import service_changes
from .desired import with_taints

_CONFLICT_ATTEMPTS = 10


def perform(client: Client, write: dict[str, Any]) -> None:
    operation = _OPERATIONS[write["op"]]
    for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
        try:
            operation(client, write)
        except ApiError as error:
            if error.status != 409 or attempt == _CONFLICT_ATTEMPTS:
                raise
        else:
            return


def _apply(client: Client, write: dict[str, Any]) -> None:
    client.apply(write["path"], write["body"])


def _delete(client: Client, write: dict[str, Any]) -> None:
    client.delete(write["path"], write["uid"])


def _ensure(client: Client, write: dict[str, Any]) -> None:
    """Create a namespace, or mark it if someone was quicker."""
    try:
        client.create(write["path"].rpartition("/")[0], write["body"])
    except ApiError as error:
        if error.status != 409:
            raise
        client.patch(write["path"], {"metadata": write["body"]["metadata"]})


def _mark(client: Client, write: dict[str, Any]) -> None:
    """A patch, not an apply: that would bring back a deleted node, and would own everybody's taints as one list."""
    patch: Obj = {"metadata": {section: write[section] for section in ("labels", "annotations") if section in write}}
    try:
        if "taints" in write:
            node = client.request("GET", write["path"])
            patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
            patch["spec"] = {"taints": with_taints(node.get("spec", {}).get("taints") or [], write["taints"])}
        client.patch(write["path"], patch)
    except ApiError as error:
        # Autoscalers remove nodes at any time.
        if error.status != 404:
            raise


def _annotate_services(client: Client, write: dict[str, Any]) -> None:
    for change in service_changes(client.list_objects(KNOWN_KINDS["Service"], write["namespace"]), write["wanted"]):
        _apply(client, change.write)


_OPERATIONS = {
    "apply": _apply,
    "delete": _delete,
    "ensure": _ensure,
    "mark": _mark,
    "annotate_services": _annotate_services,
}
