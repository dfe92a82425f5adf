"""The consent `drain`, for work whose next pods a policy will refuse that did not hold for it before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..._cluster.running_work import RunningWork
from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._inventory.problems import Risk
from ..._inventory.wording import join_truncated
from ..._kube.names import DEFAULT_QUEUE, DEVICE_CLASS_PREFIX, HOST_ACCESS_ANNOTATION, MODE_LABEL, QUEUE_LABEL
from ..._kube.objects import Obj, Objects, Ref, annotations_of, dig, labels_of
from ..._kube.pod_spec import pod_requests
from ..._model.integrations import JOB, Integrations
from ..._policy.validating import BINDING, POLICY
from ..kai.api import CONFIG, KaiNames
from .claims import DEVICE_CLASS_POLICY, DEVICE_CLASS_REMEDY
from .existing_work import Work, existing_work, wants_accelerators
from .host_access import reaches_into_node
from .isolation import ISOLATION_POLICY, intrusions
from .plan import AdmissionPlan
from .pod_priorities import SYSTEM_PREFIX, VARIABLE, recorded_priorities
from .unqueued_size import ALLOWANCE, UNQUEUED_SIZE_POLICY, Pools, crowds_accelerators
from .variables import AdmissionSettings

_MODE = "gpufleet_admission_mode"
_SERVICES = ("Deployment", "StatefulSet", "DaemonSet")


@dataclass(frozen=True)
class _Rule:
    # The variable that lifts it, and what to do about the work or that variable.
    path: str
    advice: str
    # Where it begins to hold.
    namespaces: Collection[str]
    # Each completes "as they".
    causes: Callable[[Work], Iterable[str]]


def refused_work(comparison: Comparison, desired: AdmissionPlan) -> Iterator[Risk]:
    context = comparison.context
    denying = {
        patch.ref.name: (namespace, patch.annotations)
        for patch in desired.patches
        if patch.labels[MODE_LABEL] == "deny" and (namespace := context.cluster.objects.get(patch.ref))
    }
    rules = [rule for rule in _Rules(context, comparison.plan.after, denying).all() if rule.namespaces]
    namespaces = {name for rule in rules for name in rule.namespaces}
    schedulers = {each.scheduler_name for each in desired.of_stages}
    found = existing_work(context, comparison.running, namespaces, schedulers) if namespaces else []
    for rule in rules:
        refused = defaultdict(set)
        for work in (work for work in found if work.ref.namespace in rule.namespaces):
            for cause in rule.causes(work):
                refused[cause].add(str(work.ref))
        for cause, names in sorted(refused.items()):
            text = f"would refuse the next pods of {join_truncated(sorted(names), 20)}, as they {cause}."
            message = f"the policies {text} {rule.advice} To go on anyway, add `drain` to gpufleet_allow."
            yield Risk("drain", rule.path, message, f"The policies {text.replace('would', 'will', 1)} {rule.advice}")


def refused_under_deny(context: Context, running: RunningWork, namespaces: Sequence[Obj]) -> dict[Ref, list[str]]:
    """Return why the next pods of existing work would be refused, were these namespaces in the mode deny."""
    trying = {Ref.of(each).name: (each, annotations_of(each)) for each in namespaces}
    rules, refused = _RulesOnTrial(context, context.cluster.objects, trying).all(), defaultdict[Ref, set[str]](set)
    schedulers = {KaiNames.of(config).scheduler_name for config in context.cluster.objects.of(CONFIG.kind)}
    for work in existing_work(context, running, trying, schedulers):
        for rule in (rule for rule in rules if work.ref.namespace in rule.namespaces):
            refused[work.ref].update(rule.causes(work))
    return {ref: sorted(causes) for ref, causes in refused.items() if causes}


class _Rules:
    def __init__(
        self, context: Context, after: Objects, denying: Mapping[str, tuple[Obj, Mapping[str, str | None]]]
    ) -> None:
        """`denying` are the namespaces that exist and will have the mode deny, each with its new annotations."""
        self._context, self._after, self._denying = context, after, denying
        self._live, self._integrations = context.cluster.objects, Integrations.of(context.kueue)
        self._entering = {name for name, (now, _) in self._denying.items() if labels_of(now).get(MODE_LABEL) != "deny"}

    def all(self) -> list[_Rule]:
        settings, accelerators = self._context.settings, self._context.accelerators
        lax = "gpufleet_strict_isolation"
        return [
            *self._queues(),
            *self._priorities(),
            _Rule(
                "gpufleet_teams",
                "Change that, or give their team `pod_security: privileged`.",
                {
                    name
                    for name, (now, annotations) in self._denying.items()
                    if annotations.get(HOST_ACCESS_ANNOTATION)
                    and (name in self._entering or HOST_ACCESS_ANNOTATION not in annotations_of(now))
                },
                lambda work: (
                    "are privileged, have hostPID, or mount the node's devices or runtime"
                    for spec in work.specs
                    if reaches_into_node(spec)
                ),
            ),
            _Rule(
                lax,
                "Change that, or set this variable to false.",
                self._newly_under(ISOLATION_POLICY),
                lambda work: intrusions(work, settings, accelerators),
            ),
            *self._sizes(lax),
            _Rule(
                _MODE,
                f"{DEVICE_CLASS_REMEDY} Or set this variable to warn.",
                self._newly_under(DEVICE_CLASS_POLICY),
                lambda work: (
                    "request a device by the name of its class"
                    for spec in work.specs
                    if any(resource.startswith(DEVICE_CLASS_PREFIX) for resource in pod_requests(spec))
                ),
            ),
        ]

    def _newly_under(self, policy: str) -> set[str]:
        def denies(objects: Objects) -> bool:
            return bool(dig(objects.get(Ref(BINDING, "", f"{policy}-deny")), "spec", "validationActions") == ["Deny"])

        return set() if not denies(self._after) else self._entering if denies(self._live) else set(self._denying)

    def _has_default_queue(self, work: Work) -> bool:
        return self._integrations.defaulting and Ref("LocalQueue", work.ref.namespace, DEFAULT_QUEUE) in self._after

    def _is_unqueued_service(self, work: Work) -> bool:
        pod_based = self._integrations.pod_based
        is_queued = (work.ref.kind.lower() in pod_based and work.names_queue) or (
            "pod" in pod_based and (work.template_names_queue or self._has_default_queue(work))
        )
        return (work.ref.kind in _SERVICES or work.is_known_by_pods) and not (is_queued or work.is_scheduled_elsewhere)

    def _queues(self) -> Iterator[_Rule]:
        accelerators, warn = self._context.accelerators, "or set this variable to warn"

        def of_services(work: Work) -> Iterator[str]:
            if self._is_unqueued_service(work) and any(wants_accelerators(spec, accelerators) for spec in work.specs):
                yield "use accelerators outside a queue"

        def of_cron_jobs(work: Work) -> Iterator[str]:
            is_queued = work.template_names_queue or self._has_default_queue(work) or work.is_scheduled_elsewhere
            if work.ref.kind == "CronJob" and JOB in self._integrations.jobs and not is_queued:
                yield "name no queue"

        is_same = any(accelerators.pattern in str(policy["spec"]) for policy in self._live.of(POLICY))
        # Kueue lets nobody add the label to a service that has a ready pod.
        label = f"Give spec.template.metadata the label {QUEUE_LABEL}"
        advice = label if "pod" in self._integrations.pod_based else "Run them as Jobs"
        yield _Rule(_MODE, f"{advice}, {warn}.", self._entering if is_same else self._denying, of_services)
        advice = f"Give spec.jobTemplate.metadata the label {QUEUE_LABEL}, {warn}."
        yield _Rule(_MODE, advice, self._entering, of_cron_jobs)

    def _priorities(self) -> Iterator[_Rule]:
        allowed = self._context.settings.of(AdmissionSettings).allowed_pod_priority_classes
        before, after = recorded_priorities(self._live), recorded_priorities(self._after)
        preempting = set(after.preempting if after else ()).difference(allowed)
        withdrawn = preempting.intersection(before.kept if before else ())

        def causes(work: Work) -> Iterator[str]:
            for name in filter(None, (spec.get("priorityClassName") for spec in work.specs)):
                is_system = name.startswith(SYSTEM_PREFIX) and name not in allowed
                is_refused = is_system or (name in preempting and not work.is_scheduled_elsewhere)
                if is_refused and (name in withdrawn or work.ref.namespace in self._entering):
                    yield f"name the PriorityClass {name}, which can evict other teams' pods"

        advice = "Remove their priorityClassName, or list the class in this variable."
        yield _Rule(VARIABLE, advice, self._denying if withdrawn else self._entering, causes)

    def _sizes(self, variable: str) -> Iterator[_Rule]:
        if not (namespaces := self._newly_under(UNQUEUED_SIZE_POLICY)):
            return
        pools, accelerators = Pools.of(self._context.fleet), self._context.accelerators

        def causes(work: Work) -> Iterator[str]:
            plain = (spec for spec in work.specs if not wants_accelerators(spec, accelerators))
            if self._is_unqueued_service(work) and any(crowds_accelerators(spec, work.pods, pools) for spec in plain):
                yield f"name no queue, and could take over {ALLOWANCE['cpu']} cpu or {ALLOWANCE['memory']} on GPU nodes"

        yield _Rule(variable, f"{pools.remedy} Or set this variable to false.", namespaces, causes)


class _RulesOnTrial(_Rules):
    def _newly_under(self, policy: str) -> set[str]:
        """There may be no binding for the mode deny yet, so the settings say whether it would refuse."""
        return self._entering if policy == DEVICE_CLASS_POLICY or self._context.settings.strict_isolation else set()
