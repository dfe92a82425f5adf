"""The consent `drain`, for work that runs outside the queues and that a run brings under Kueue."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from .._engine.changes import Change, Steps
from .._engine.comparison import Comparison
from .._engine.context import Context
from .._inventory.problems import Risk
from .._inventory.wording import count, join_truncated
from .._kube.client import concurrently
from .._kube.names import DEFAULT_QUEUE, QUEUE_LABEL
from .._kube.objects import Obj, Objects, Ref, dig, labels_of
from .._kube.selectors import selector_matches
from .._model.integrations import Integrations
from .._model.job_kinds import JOB_KINDS, JobKind
from .._model.kueue import Kueue

_SERVICES = (JOB_KINDS["Deployment"], JOB_KINDS["StatefulSet"])


@dataclass(frozen=True)
class _Scope:
    """What Kueue takes charge of in one namespace."""

    frameworks: frozenset[str] = frozenset()
    unlabelled: bool = False
    default_queue: bool = False

    def takes(self, kind: JobKind, labelled: bool) -> bool:
        """Tell whether Kueue disturbs such an object that runs outside a queue."""
        if kind.framework not in self.frameworks:
            return False
        if kind in _SERVICES:
            return not labelled and (self.unlabelled or self.default_queue)
        return labelled or self.unlabelled


def unqueued_work(comparison: Comparison) -> Steps:
    """Return the risks, and a change for each job that Kueue would suspend."""
    context = comparison.context
    scopes, cluster = _changed_scopes(comparison), context.cluster

    def gains(pair: tuple[_Scope, _Scope], kind: JobKind, labelled: bool) -> bool:
        return pair[1].takes(kind, labelled) and not pair[0].takes(kind, labelled)

    pairs = set(scopes.values())
    kinds = [
        kind
        for kind in JOB_KINDS.values()
        if (kind.queueing == "suspend" or kind in _SERVICES)
        and kind.version in cluster.groups.get(kind.group, ())
        and any(gains(pair, kind, labelled) for pair in pairs for labelled in (True, False))
    ]
    jobs, services = list[Ref](), list[Ref]()
    read = partial(comparison.running.running, Integrations.of(context.kueue).jobs, context.problems)
    for kind, found in zip(kinds, concurrently(read, kinds), strict=True):
        taken = (e.ref for e in found if e.ref.namespace in scopes and gains(scopes[e.ref.namespace], kind, e.labelled))
        (services if kind in _SERVICES else jobs).extend(taken)
    if jobs and "Workload" in cluster.api.kinds:
        admitted = {item.job for item in comparison.work if item.cluster_queue}
        jobs = [ref for ref in jobs if ref not in admitted]
    return _suspensions(sorted(jobs)) + Steps(risks=list(_stalled_services(context, sorted(services), scopes)))


def _changed_scopes(comparison: Comparison) -> dict[str, tuple[_Scope, _Scope]]:
    """Return the scope before and after the run, for the existing namespaces where it changes."""
    context, scopes = comparison.context, {}
    live, installed = context.cluster.objects, context.cluster.kueue
    old, new = Integrations.of(installed), Integrations.of(context.kueue)
    is_new = not context.cluster.installation and bool(context.kueue.deployment)
    for namespace in live.of("Namespace"):
        before = _Scope() if is_new else _scope(installed, old, namespace, live)
        after = _scope(context.kueue, new, comparison.comparer.namespace_after(namespace), comparison.plan.after)
        if before != after:
            scopes[namespace["metadata"]["name"]] = before, after
    return scopes


def _scope(kueue: Kueue, integrations: Integrations, namespace: Obj, objects: Objects) -> _Scope:
    if not selector_matches(dig(kueue.config, "managedJobsNamespaceSelector") or {}, labels_of(namespace)):
        return _Scope()
    return _Scope(
        frozenset((*integrations.jobs, *integrations.pod_based)),
        bool(dig(kueue.config, "manageJobsWithoutQueueName")),
        integrations.defaulting and Ref("LocalQueue", namespace["metadata"]["name"], DEFAULT_QUEUE) in objects,
    )


def _suspensions(jobs: list[Ref]) -> Steps:
    if not jobs:
        return Steps()
    text = (
        f"would take charge of {count(len(jobs), 'job')} that it did not admit, and suspend them: "
        f"{join_truncated(map(str, jobs), 20)}. Each then waits until its label {QUEUE_LABEL} names a queue with room."
    )
    return Steps(
        changes=[Change("suspend", ref, {str(ref): "running"}, {str(ref): "suspended"}) for ref in jobs],
        risks=[Risk("drain", "Kueue", f"{text} Wait for them, or add `drain` to gpufleet_allow.", f"Kueue {text}")],
    )


def _stalled_services(
    context: Context, services: list[Ref], scopes: Mapping[str, tuple[_Scope, _Scope]]
) -> Iterator[Risk]:
    paths = {
        namespace: f"{team.path}.default_queue"
        for team in context.settings.teams
        for namespace in team.namespaces
        if team.default_queue
    }
    by_cause: dict[tuple[str, str], list[str]] = {}
    for ref in services:
        if scopes[ref.namespace][1].default_queue:
            cause = (
                paths.get(ref.namespace, f"LocalQueue {ref.namespace}/{DEFAULT_QUEUE}"),
                "Kueue would refuse every edit of {} while they have ready pods, as it wants to add a queue label that "
                "it forbids changing. Scale them to 0 first, and give them that label before you scale them up again.",
            )
        else:
            cause = (
                "manageJobsWithoutQueueName",
                "the next pods of {} would wait for ever, as they name no queue. Scale them to 0 first, and give them "
                "a queue label before you scale them up again.",
            )
        by_cause.setdefault(cause, []).append(str(ref))
    for (path, template), names in by_cause.items():
        text = template.format(join_truncated(names, 20))
        yield Risk("drain", path, f"{text} To go on anyway, add `drain` to gpufleet_allow.", f"{path}: {text}")
