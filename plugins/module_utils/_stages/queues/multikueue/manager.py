"""A manager's flavors, its admission check and what it keeps for each worker, but for the tokens."""

from __future__ import annotations

from collections.abc import Iterable

from ...._engine.context import Context
from ...._inventory.wording import join_truncated
from ...._kube.kinds import KUEUE_GROUP
from ...._kube.names import KUEUE_NAMESPACE, WORKER_LABEL, WORKERS_CHECK
from ...._kube.objects import Obj, Ref, compact_json, new_object, with_metadata
from ...._model.releases import JOBS_MANAGED_BY_OTHERS, STORES_V1BETA2
from ...._model.workers import OFFER_KEY, Worker, cluster_id, parts_of, record_ref, secret_name, shared_labels
from ...install.checks import how_to_configure
from .kinds import CLUSTER_KIND, CONFIG_KIND, frameworks_of, sent_kinds

VARIABLE = "gpufleet_workers"
SENDING_SPEC = {"admissionChecksStrategy": {"admissionChecks": [{"name": WORKERS_CHECK}]}}


def managers_flavors(context: Context, pools: Iterable[str]) -> list[Obj]:
    """Return flavors that route a job as the workers' do. No pod runs here, so they need no tolerations."""
    flavors = []
    for name in pools:
        parts = parts_of(context.snapshot.workers, name)
        taints = [taint for taint in parts[0]["taints"] if all(taint in part["taints"] for part in parts)]
        spec = {"nodeLabels": shared_labels(parts), **({"nodeTaints": taints} if taints else {})}
        flavors.append(new_object("ResourceFlavor", name, spec=spec))
    return flavors


def secret_ref(context: Context, worker: Worker) -> Ref:
    deployment = context.kueue.deployment
    return Ref("Secret", Ref.of(deployment).namespace if deployment else KUEUE_NAMESPACE, secret_name(worker.name))


def plan_connections(context: Context) -> list[Obj]:
    if not (workers := context.snapshot.workers):
        return []
    _check(context)
    parameters = {"apiGroup": KUEUE_GROUP, "kind": CONFIG_KIND.name, "name": WORKERS_CHECK}
    check = {"controllerName": f"{KUEUE_GROUP}/multikueue", "parameters": parameters}
    objects = [
        new_object("AdmissionCheck", WORKERS_CHECK, spec=check),
        new_object(CONFIG_KIND, WORKERS_CHECK, spec={"clusters": [worker.name for worker in workers]}),
    ]
    for worker in workers:
        source = {"kubeConfig": {"locationType": "Secret", "location": secret_name(worker.name)}}
        record = record_ref(worker.name)
        made = (
            new_object(CLUSTER_KIND, worker.name, spec={"clusterSource": source}),
            new_object(record.kind, record.name, record.namespace, data={OFFER_KEY: compact_json(worker.offer)}),
        )
        objects += [with_metadata(obj, "labels", {WORKER_LABEL: worker.name}) for obj in made]
    if absent := [worker.host for worker in workers if not worker.access]:
        context.problems.warn(
            f"This run has not converged {join_truncated(absent)}. The manager keeps the pools that it last saw there, "
            "and renews no token. New teams and queues cannot use them yet."
        )
    return objects


def _check(context: Context) -> None:
    kueue, error = context.kueue, context.problems.error
    if context.snapshot.kubernetes < JOBS_MANAGED_BY_OTHERS:
        needed = ".".join(map(str, JOBS_MANAGED_BY_OTHERS))
        error(VARIABLE, f"needs Kubernetes {needed} or later, as an earlier one would also run each Job itself.")
    if not STORES_V1BETA2.is_in(kueue.version):
        error(VARIABLE, f"needs Kueue {STORES_V1BETA2.since} or later, not {kueue.version}.")
    if kueue.gates.get("MultiKueue") is False:
        error(VARIABLE, "needs Kueue's feature gate MultiKueue, which is turned off.")
    hosts = {cluster_id(context.snapshot.objects): "the manager"}
    for worker in context.snapshot.workers:
        if worker.offer["cluster"] and (same := hosts.setdefault(worker.offer["cluster"], worker.host)) != worker.host:
            error(VARIABLE, f"{worker.host} and {same} are one cluster. Check their kubeconfigs and contexts.")
    watched = {kind.framework for kind in sent_kinds(frameworks_of(kueue))} if kueue.config is not None else set()
    for worker in context.snapshot.workers:
        if lacking := sorted(watched.difference(worker.offer["frameworks"])):
            error(
                VARIABLE,
                f"Kueue would not connect to {worker.host}, which does not queue {join_truncated(lacking, 20)}. "
                f"Install those there, or take them out of integrations.frameworks here. "
                f"{how_to_configure(context, 'integrations')}",
            )
