"""Rewrites Kueue's stored objects in the current storage version, and then tells the CRDs that no other is left."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from .._cluster.reader import Reader
from .._kube.client import ApiError, Client, concurrently
from .._kube.failure import Failure
from .._kube.kinds import CRD, KNOWN_KINDS, KUEUE_GROUP, KindInfo
from .._kube.objects import Obj
from .._model.releases import PINNED_KUEUE, STORES_V1BETA2
from .._stages.install.upgrade import storage_version, stored_versions

TARGET = "v1beta2"
_CONFLICT_ATTEMPTS = 10


@dataclass
class Migration:
    crd: str
    kind: KindInfo
    stored: list[str]
    # The paths of its objects.
    paths: list[str]


def plan_migrations(client: Client) -> list[Migration]:
    reader = Reader(client)
    reader.read_kueue_api()
    cluster = reader.cluster
    crds = [crd for crd in cluster.objects.of(CRD) if crd["spec"]["group"] == KUEUE_GROUP]
    if not crds:
        raise Failure("The cluster has no Kueue, so there is nothing to migrate.")
    pending = sorted((crd for crd in crds if stored_versions(crd) != [TARGET]), key=lambda crd: crd["metadata"]["name"])
    # Alpha APIs of later releases have no v1beta2.
    pending = [crd for crd in pending if "v1beta1" in stored_versions(crd) or len(stored_versions(crd)) > 1]
    if any(storage_version(crd) != TARGET for crd in pending):
        raise Failure(
            f"Nothing was changed. This Kueue does not store {TARGET} yet. "
            f"Upgrade it to a release from {STORES_V1BETA2.since} to {PINNED_KUEUE} first."
        )
    migrations = []
    for crd in pending:
        kind = cluster.api.kinds[crd["spec"]["names"]["kind"]]
        paths = client.list_as(kind, partial(_path, kind))
        migrations.append(Migration(crd["metadata"]["name"], kind, stored_versions(crd), paths))
    return migrations


def migrate(client: Client, migration: Migration) -> None:
    """Rewrite a CRD's objects and update its storedVersions. Objects made since the listing need no rewrite."""
    concurrently(partial(_rewrite, client), migration.paths)
    path = KNOWN_KINDS[CRD].path(name=migration.crd)
    if storage_version(client.request("GET", path)) != TARGET:
        raise Failure(f"The CRD {migration.crd} was changed during the run. Run again.")
    client.patch(f"{path}/status", {"status": {"storedVersions": [TARGET]}})


def _path(kind: KindInfo, obj: Obj) -> str:
    return kind.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def _rewrite(client: Client, path: str) -> None:
    """Make the server store an object again, with an empty patch, which cannot overwrite anybody's edit."""
    for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
        try:
            client.patch(path, {})
        except ApiError as error:
            if error.status == 409 and attempt < _CONFLICT_ATTEMPTS:
                continue
            if error.status != 404:
                raise
        return
