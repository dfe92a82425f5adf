"""Kueue's visibility API. While an APIService does not answer, Kubernetes cannot finish deleting any namespace."""

from __future__ import annotations

from collections.abc import Iterable

from ..._cluster.cluster import Cluster
from ..._kube.client import ApiError, Client
from ..._kube.objects import Obj, Ref, condition, dig
from ..._model.kueue import Kueue
from ..._model.releases import VISIBILITY

_GROUP = "visibility.kueue.x-k8s.io"


def is_switched_off(obj: Obj, kueue: Kueue) -> bool:
    return obj["kind"] == "APIService" and dig(obj, "spec", "group") == _GROUP and not kueue.has(VISIBILITY)


def read_dead_apis(client: Client, cluster: Cluster) -> list[str]:
    """Return the APIServices that are unavailable. One that was not read is asked, which needs no rights."""
    dead = []
    for version in cluster.groups.get(_GROUP, []):
        name = f"{version}.{_GROUP}"
        if live := cluster.objects.get(Ref("APIService", "", name)):
            dead += [name] if condition(live, "Available").get("status") == "False" else []
            continue
        try:
            client.request("GET", f"/apis/{_GROUP}/{version}", retry=False)
        except ApiError as error:
            dead += [name] if error.status == 503 else []
    return sorted(dead)


def visibility_warnings(dead: Iterable[str]) -> list[str]:
    if not (names := " ".join(dead)):
        return []
    return [
        "Kueue's visibility API does not answer, so no namespace can be deleted: each stays Terminating. Check that "
        "Kueue's controller runs and that the API server can reach its port 8082, or turn the feature gate "
        f"{VISIBILITY.gate} off and have these APIServices removed: {names}."
    ]
