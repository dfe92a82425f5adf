"""Reads what a manager knows of its workers, and works out which integrations of Kueue they all can serve."""

from __future__ import annotations

from ...._engine.reader import LIMITS_AND_POOL_RECORD, Listing, Reader, our_objects
from ...._kube.kinds import KNOWN_KINDS, by_name
from ...._kube.names import KUEUE_NAMESPACE, WORKER_LABEL, WORKERS_CHECK
from ...._kube.objects import Obj, Ref
from ...._model.job_kinds import JOB_KINDS
from ...._model.releases import STORES_V1BETA2
from ...._model.workers import Worker, object_name, record_ref, recorded_offer
from .kinds import CLUSTER_KIND, CONFIG_KIND


def managers_config(reader: Reader) -> Obj:
    """Put the workers into the snapshot. Kueue drops a worker on which it cannot watch one of its integrations."""
    reader.snapshot.other_kinds |= by_name(CLUSTER_KIND, CONFIG_KIND)
    reader.list_all(LIMITS_AND_POOL_RECORD)
    for host in reader.settings.workers:
        if current := reader.settings.membership.offers.get(host):
            reader.snapshot.workers.append(Worker(host, current["offer"], current["access"]))
        elif offer := recorded_offer(reader.snapshot.objects.get(record_ref(object_name(host)))):
            reader.snapshot.workers.append(Worker(host, offer))
        elif "queues" in reader.stages and not reader.problems.has_error_at("gpufleet_workers"):
            reader.problems.error(
                "gpufleet_workers",
                f"nothing is known of {host} yet. It must be in the same run, with the role queues, and succeed there.",
            )
    served = [set(worker.offer["frameworks"]) for worker in reader.snapshot.workers]
    everywhere = [kind.framework for kind in JOB_KINDS.values() if all(kind.framework in each for each in served)]
    return {"integrations": {"frameworks": everywhere}} if served else {}


def read_connections(reader: Reader) -> None:
    """The AdmissionCheck is written first and removed last, so without it there is nothing to look for."""
    snapshot = reader.snapshot
    if Ref("AdmissionCheck", "", WORKERS_CHECK) in snapshot.objects:
        namespace = Ref.of(snapshot.kueue.deployment).namespace if snapshot.kueue else KUEUE_NAMESPACE
        snapshot.other_kinds |= by_name(CLUSTER_KIND, CONFIG_KIND)
        is_served = STORES_V1BETA2.is_in(snapshot.kueue.version if snapshot.kueue else None)
        kinds = (CLUSTER_KIND, CONFIG_KIND) if is_served else ()
        reader.list_all([*our_objects(kinds), Listing(KNOWN_KINDS["Secret"], namespace, WORKER_LABEL)])
