"""The kinds of write. Each can be repeated, so a lost reply or an interrupted run does no harm."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .._kube.client import ApiError, Client
from .._kube.objects import Obj
from .._model.patches import with_taints

_CONFLICT_ATTEMPTS = 10


@dataclass(frozen=True)
class Write:
    # The object's path in the API.
    path: str

    def send(self, client: Client) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Apply(Write):
    body: Obj

    def send(self, client: Client) -> None:
        try:
            client.apply(self.path, self.body)
        except ApiError as error:
            # A body with a uid is only for that object, so there is nothing to do once it is gone.
            if error.status not in (404, 409) or "uid" not in self.body["metadata"]:
                raise


@dataclass(frozen=True)
class Delete(Write):
    uid: str

    def send(self, client: Client) -> None:
        client.delete(self.path, self.uid)


@dataclass(frozen=True)
class EnsureNamespace(Write):
    """Creates a namespace, or patches its metadata if someone else has just created it."""

    body: Obj

    def send(self, client: Client) -> None:
        try:
            client.create(self.path.rpartition("/")[0], self.body)
        except ApiError as error:
            if error.status != 409:
                raise
            client.patch(self.path, {"metadata": self.body["metadata"]})


@dataclass(frozen=True)
class Patch(Write):
    """Sets or removes labels, annotations and taints.

    An apply would bring back a deleted node, and would own everybody's taints as one list.
    """

    labels: Mapping[str, str | None] = field(default_factory=dict)
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    # By taint_id.
    taints: Mapping[str, Obj | None] = field(default_factory=dict)

    def send(self, client: Client) -> None:
        sections = {"labels": self.labels, "annotations": self.annotations}
        patch: Obj = {"metadata": {section: entries for section, entries in sections.items() if entries}}
        try:
            if self.taints:
                node = client.request("GET", self.path)
                patch["metadata"]["resourceVersion"] = node["metadata"]["resourceVersion"]
                patch["spec"] = {"taints": with_taints(node.get("spec", {}).get("taints") or [], self.taints)}
            client.patch(self.path, patch)
        except ApiError as error:
            # Autoscalers remove nodes at any time.
            if error.status != 404:
                raise


def send_until_no_conflict(client: Client, write: Write) -> None:
    for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
        try:
            write.send(client)
        except ApiError as error:
            if error.status != 409 or attempt == _CONFLICT_ATTEMPTS:
                raise
        else:
            return
