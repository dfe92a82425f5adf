"""Reads what a team's member may see: the team's own queues and jobs, and the flavors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._cluster.reader import Listing, Reader
from ..._inventory.wording import table
from ..._kube.client import Client, ignoring_forbidden
from ..._kube.kinds import KNOWN_KINDS, KUEUE_GROUP, KUEUE_KINDS, KindInfo
from ..._kube.kueue_api import KueueApi, canonical, flavor_quotas
from ..._kube.names import LIMITS_FORMAT, LIMITS_PREFIX
from ..._kube.objects import Obj, Objects, Ref, dig, new_object
from ..._model.discovery.resources import looks_like_accelerator
from ..._model.scheduling.queues import Queues
from ..._model.scheduling.workload import Workload
from ..report.live import Live, read_pods

# Stands for all that the team could borrow from. No object can have this name.
_UNSEEN = "(other teams)"
_PLENTY = "1E"
_NOTE = "This account sees only its team's queues and jobs, and no nodes. Of the rest, only Kueue's totals are shown."


def read_as_member(client: Client, namespace: str) -> Live:
    reader = Reader(client)
    version = "v1beta2" if "v1beta2" in reader.cluster.groups.get(KUEUE_GROUP, ()) else "v1beta1"
    kinds = {name: replace(kind, api_version=f"{KUEUE_GROUP}/{version}") for name, kind in KUEUE_KINDS.items()}
    pods, workloads = read_pods(client, namespace), []

    def get(kind: KindInfo, names: set[str]) -> list[Obj]:
        return [canonical(obj) for name in sorted(names) if (obj := client.get(kind.path(name=name)))]

    local_queues = client.list_objects(kinds["LocalQueue"], namespace)
    queues = get(kinds["ClusterQueue"], {queue["spec"]["clusterQueue"] for queue in local_queues})
    reader.add([*queues, *get(KNOWN_KINDS["Namespace"], {namespace})])
    reader.list_all(Listing(kinds[name]) for name in ("ResourceFlavor", "Topology", "WorkloadPriorityClass"))
    for name in {dig(queue, "spec", "cohortName") for queue in queues} - {None}:
        # Only the team's own cohort may be read.
        with ignoring_forbidden():
            reader.add(get(kinds["Cohort"], {name}))
    for name in sorted({namespace, *(name for queue in queues for name in _namespaces_of(queue))}):
        reader.add(client.list_as(kinds["LocalQueue"], canonical, name))
        workloads += client.list_as(kinds["Workload"], Workload.from_object, name)
    reader.add(_unseen_cohorts(reader.cluster.objects))
    return Live(replace(reader.cluster, api=KueueApi(kinds)), workloads, pods, notes=[_NOTE], is_one_teams=True)


def _namespaces_of(queue: Obj) -> list[str]:
    terms = dig(queue, "spec", "namespaceSelector", "matchExpressions") or []
    return [name for term in terms if term["operator"] == "In" for name in term["values"]]


def _unseen_cohorts(objects: Objects) -> list[Obj]:
    """Return cohorts above the team's that lend without end, so that no job is wrongly called too large."""
    parents = {dig(obj, "spec", "cohortName") for obj in objects.of("ClusterQueue")}
    parents |= {dig(obj, "spec", "parentName") for obj in objects.of("Cohort")}
    flavors = {
        flavor["name"]: [{"name": quota["name"], "nominalQuota": _PLENTY} for quota in flavor["resources"]]
        for queue in objects.of("ClusterQueue")
        for flavor in flavor_quotas(queue)
    }
    groups = [{"flavors": [{"name": name, "resources": quotas} for name, quotas in flavors.items()]}]
    above = sorted(parents - objects.names("Cohort") - {None})
    return [
        new_object("Cohort", _UNSEEN, spec={"resourceGroups": groups}),
        *(new_object("Cohort", name, spec={"parentName": _UNSEEN}) for name in above),
    ]


def quota_rows(queues: Queues) -> list[Obj]:
    """Return the accelerators that each visible queue is owed, uses or may borrow. A limit of None is no limit."""
    ledger, reached = queues.ledger, set(_reached(queues.objects))
    return [
        {
            "queue": name,
            "pool": key[0],
            "resource": key[1],
            "quota": quota,
            "in_use": ledger.used[name][key],
            "may_borrow": ledger.borrowing_limit(name, key),
        }
        for name in sorted(queues.objects.names("ClusterQueue"))
        for key, quota in sorted(ledger.nominal(name).items())
        if looks_like_accelerator(key[1]) and (quota or ledger.used[name][key] or (name, *key) in reached)
    ]


def _reached(objects: Objects) -> Iterator[tuple[str, str, str]]:
    """Yield each queue, flavor and resource of which the namespaces' records of limits allow some."""
    for queue in objects.of("LocalQueue"):
        ref = Ref.of(queue)
        record = dig(
            objects.get(Ref("Namespace", "", ref.namespace)), "metadata", "annotations", LIMITS_PREFIX + ref.name
        )
        version, *fields = (record or "").split("|")
        for flavor in ";".join(fields[3:]).split(";") if version == LIMITS_FORMAT and fields[3:] else ():
            name, maxima = flavor.split(" ")[:2]
            for resource, most in zip(fields[0].split(","), maxima.split(","), strict=True):
                if most != "0":
                    yield queue["spec"]["clusterQueue"], name.partition("@")[0], resource


def quota_table(rows: list[Obj]) -> list[str]:
    cells = [tuple("no limit" if cell is None else str(cell) for cell in row.values()) for row in rows]
    return table(("QUEUE", "POOL", "RESOURCE", "QUOTA", "IN USE", "MAY BORROW"), cells, len(cells))
