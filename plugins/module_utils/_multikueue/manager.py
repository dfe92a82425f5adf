"""A manager's objects: its flavors, its admission check, and a connection to each worker."""

from __future__ import annotations

from collections.abc import Sequence

from .._cluster.reader import LIMITS_AND_POOL_RECORD, Listing, our_objects
from .._engine.context import Context
from .._engine.stage_reader import StageReader
from .._inventory.wording import join_truncated
from .._kube.kinds import KNOWN_KINDS, KUEUE_GROUP
from .._kube.names import KUEUE_NAMESPACE, MANAGERS_ACCOUNT, WORKER_LABEL, WORKERS_CHECK
from .._kube.objects import Obj, Ref, labels_of, new_object, with_metadata
from .._model.fleet import Pool
from .._model.releases import JOBS_MANAGED_BY_OTHERS, STORES_V1BETA2
from .kinds import CLUSTER_KIND, MULTIKUEUE_CONFIG_KIND, frameworks_of, sent_kinds
from .offer import OFFER_KEY
from .workers import WORKERS_VARIABLE, Worker, cluster_id, object_name, record_ref

_KINDS = (CLUSTER_KIND, MULTIKUEUE_CONFIG_KIND)
SENDING_SPEC = {"admissionChecksStrategy": {"admissionChecks": [{"name": WORKERS_CHECK}]}}


def read_managers_objects(reader: StageReader) -> None:
    """List the workers' recorded offers, and the connections to them."""
    # The AdmissionCheck is written first and removed last, so without it there are no connections.
    is_connected = Ref("AdmissionCheck", "", WORKERS_CHECK) in reader.cluster.objects and "queues" in reader.stages
    if is_connected or reader.settings.workers:
        reader.add_kinds(_KINDS)
        reader.list_all(LIMITS_AND_POOL_RECORD)
    if is_connected:
        kinds = _KINDS if STORES_V1BETA2.is_in(reader.cluster.kueue.version) else ()
        namespace = reader.cluster.kueue_namespace
        reader.list_all(our_objects(kinds))
        if reader.settings.is_scheduled:
            # Its account may read no other Secrets than these.
            names = (record_ref(object_name(host)).name for host in reader.settings.workers)
            reader.add(filter(None, (reader.client.get(KNOWN_KINDS["Secret"].path(namespace, n)) for n in names)))
        else:
            reader.list_all([Listing(KNOWN_KINDS["Secret"], namespace, WORKER_LABEL)])


def managers_flavor(pool: Pool) -> Obj:
    """Return a flavor that routes a job as the workers' do. No pod runs here, so it needs no tolerations."""
    first, parts = pool.parts[0], pool.parts
    labels = {key: value for key, value in first.labels.items() if all(p.labels.get(key) == value for p in parts)}
    taints = [taint for taint in first.taints if all(taint in part.taints for part in parts)]
    return new_object(
        "ResourceFlavor", pool.name, spec={"nodeLabels": labels, **({"nodeTaints": taints} if taints else {})}
    )


def is_of_connection(obj: Obj) -> bool:
    """Tell whether an object joins a worker to its manager. It goes even without pruning, or jobs would run twice."""
    return obj["metadata"]["name"] == MANAGERS_ACCOUNT or WORKER_LABEL in labels_of(obj)


def secret_ref(context: Context, worker: Worker) -> Ref:
    deployment = context.kueue.deployment
    return Ref("Secret", Ref.of(deployment).namespace if deployment else KUEUE_NAMESPACE, record_ref(worker.name).name)


def plan_connections(context: Context, workers: Sequence[Worker]) -> list[Obj]:
    """Return everything but the Secrets with the tokens, which a step writes."""
    if not context.problems.has_error_at(WORKERS_VARIABLE):
        for host in sorted(set(context.settings.workers) - {worker.host for worker in workers}):
            cause = "It must be in the same run, with the role queues, and succeed there."
            context.problems.error(WORKERS_VARIABLE, f"nothing is known of {host} yet. {cause}")
    if not workers:
        return []
    _check(context, workers)
    parameters = {"apiGroup": KUEUE_GROUP, "kind": MULTIKUEUE_CONFIG_KIND.name, "name": WORKERS_CHECK}
    check = {"controllerName": f"{KUEUE_GROUP}/multikueue", "parameters": parameters}
    objects = [
        new_object("AdmissionCheck", WORKERS_CHECK, spec=check),
        new_object(MULTIKUEUE_CONFIG_KIND, WORKERS_CHECK, spec={"clusters": [worker.name for worker in workers]}),
    ]
    for worker in workers:
        source = {"kubeConfig": {"locationType": "Secret", "location": secret_ref(context, worker).name}}
        record = record_ref(worker.name)
        made = (
            new_object(CLUSTER_KIND, worker.name, spec={"clusterSource": source}),
            new_object(record.kind, record.name, record.namespace, data={OFFER_KEY: worker.offer.text()}),
        )
        objects += [with_metadata(obj, "labels", {WORKER_LABEL: worker.name}) for obj in made]
    if absent := [worker.host for worker in workers if not (worker.access or context.settings.is_scheduled)]:
        context.problems.warn(
            f"This run has not converged {join_truncated(absent)}. The manager keeps the pools that it last saw there, "
            "and renews no token. New teams and queues cannot use them yet."
        )
    return objects


def _check(context: Context, workers: Sequence[Worker]) -> None:
    kueue, error = context.kueue, context.problems.error
    if context.cluster.kubernetes < JOBS_MANAGED_BY_OTHERS:
        needed = ".".join(map(str, JOBS_MANAGED_BY_OTHERS))
        error(
            WORKERS_VARIABLE, f"needs Kubernetes {needed} or later, as an earlier one would also run each Job itself."
        )
    if not STORES_V1BETA2.is_in(kueue.version):
        error(WORKERS_VARIABLE, f"needs Kueue {STORES_V1BETA2.since} or later, not {kueue.version}.")
    if kueue.gates.get("MultiKueue") is False:
        error(WORKERS_VARIABLE, "needs Kueue's feature gate MultiKueue, which is turned off.")
    hosts = {cluster_id(context.cluster.objects): "the manager"}
    for worker in workers:
        if worker.offer.cluster and (same := hosts.setdefault(worker.offer.cluster, worker.host)) != worker.host:
            error(WORKERS_VARIABLE, f"{worker.host} and {same} are one cluster. Check their kubeconfigs and contexts.")
    watched = {kind.framework for kind in sent_kinds(frameworks_of(kueue))} if kueue.config is not None else set()
    for worker in workers:
        if lacking := sorted(watched.difference(worker.offer.frameworks)):
            error(
                WORKERS_VARIABLE,
                f"Kueue would not connect to {worker.host}, which does not queue {join_truncated(lacking, 20)}. "
                f"Install those there, or take them out of integrations.frameworks here. "
                f"{context.kueue.how_to_configure('integrations')}",
            )
