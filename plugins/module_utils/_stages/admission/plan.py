"""Plans the policies, and the namespaces that they apply to."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._kube.names import CLOSED, MODE_LABEL
from ..._kube.objects import Obj, Objects, Ref, labels_of
from ..._model.integrations import Integrations
from ..._model.patches import MetadataPatch
from ..._model.pinning import PinningFlavor, pinning_flavors, pinning_queues
from ..._multikueue.policies import copy_policies
from ..._policy.cel import with_accelerators
from ..._policy.mutating import MutatingKinds
from ..._policy.validating import ACTIONS, StagePolicies
from ..install.checks import check_kueue
from ..kai.policies import kai_policies
from .annotations import plan_annotations, without_annotations
from .claims import claim_policies, device_class_policy
from .closed import closed_namespaces, closed_policy
from .default_checks import check_scheduler_names, check_without_mutating, wants_defaults, warn_of_spared_teams
from .defaults import default_policies, mutating_objects
from .gates import gate_policies
from .host_access import host_access_policy
from .isolation import hidden_devices_policy, isolation_policies
from .limits import limit_policies
from .named_things import name_policies
from .node_limits import node_limit_defaults, node_limit_policies
from .pinning import pinning_policy
from .pod_priorities import PodPriorities
from .priority_policies import priority_policies
from .priority_rights import priority_rights
from .queue_policies import queue_policies
from .restarts import stated_requests, warm_up_objects
from .rule_warnings import warn_of_unkept_rules
from .scope import live_modes, planned_modes
from .selectors import selector_policies
from .sentinel import current_revision, sentinel
from .submitters import submitter_policy
from .surprises import surprise_policies
from .tokens import node_tokens_policy, pod_tokens_policy
from .unqueued_size import Pools, cpu_pool_policy, unqueued_size_policy
from .variables import exempt_users


@dataclass
class AdmissionFacts:
    priorities: PodPriorities | None = None
    mutating: MutatingKinds | None = None


@dataclass
class AdmissionPlan(Desired):
    of_stages: list[StagePolicies] = field(default_factory=list)
    # Set if any of the objects is a mutating policy.
    mutating: MutatingKinds | None = None


def plan_admission(context: Context, facts: AdmissionFacts | None, after: Objects) -> AdmissionPlan:
    check_kueue(context)
    facts = facts or AdmissionFacts()
    if not facts.mutating:
        check_without_mutating(context)
    if context.problems.errors:
        # The queues may be incomplete, and the run stops anyway.
        return AdmissionPlan()
    live, modes, of_stages = context.cluster.objects, planned_modes(context, after), _of_stages(context, after)
    annotations = plan_annotations(context, after, modes, of_stages)
    # One patch holds both, so a namespace is never selected before its limits are there.
    patches = [
        MetadataPatch(Ref("Namespace", "", name), {MODE_LABEL: mode}, annotations[name]) for name, mode in modes.items()
    ]
    closed = closed_namespaces(context, after, modes)
    unmanage = [
        MetadataPatch(
            Ref.of(namespace), {MODE_LABEL: CLOSED if name in closed else None}, without_annotations(namespace)
        )
        for namespace in live.of("Namespace")
        if (name := namespace["metadata"]["name"]) not in modes
        and (MODE_LABEL in labels_of(namespace) or without_annotations(namespace))
    ]
    if facts.priorities:
        # An earlier stage's chart may bring classes, or take them with it.
        gone = set(live.names("PriorityClass")) - set(after.names("PriorityClass"))
        facts = replace(facts, priorities=facts.priorities.changed(list(after.of("PriorityClass")), gone))
    warn_of_spared_teams(context, modes)
    check_scheduler_names(context, of_stages)
    pinning = pinning_flavors(after, context.fleet.nodes, context.accelerators) if pinning_queues(after) else []
    is_strict = context.settings.strict_isolation and "deny" in modes.values()
    if not (modes and (wants_defaults(context.settings) or pinning or is_strict)):
        facts = replace(facts, mutating=None)
    objects = _policy_objects(context, set(modes.values()), of_stages, facts, pinning) if modes else []
    if closed:
        policy = closed_policy(Integrations.of(context.kueue))
        objects += [policy.object(), policy.binding(CLOSED)]
    if objects := with_accelerators(objects, context.accelerators):
        objects += sentinel(current_revision(objects, live), facts.mutating)
    pruned = prunable_objects(live, objects, "admission") if context.settings.prune else []
    warn_of_unkept_rules(context, modes)
    return AdmissionPlan(
        objects=objects, patches=patches, unmanage=unmanage, pruned=pruned, of_stages=of_stages, mutating=facts.mutating
    )


def fresh_limits(context: Context, after: Objects) -> list[MetadataPatch]:
    """Return the limits for the namespaces that have policies, for a run that changes queues without this stage."""
    annotations = plan_annotations(context, after, sorted(live_modes(context)), _of_stages(context, after))
    return [MetadataPatch(Ref("Namespace", "", name), annotations=entries) for name, entries in annotations.items()]


def _of_stages(context: Context, after: Objects) -> list[StagePolicies]:
    return list(filter(None, [kai_policies(context, after)]))


def _policy_objects(
    context: Context,
    modes: set[str],
    of_stages: list[StagePolicies],
    facts: AdmissionFacts,
    pinning: list[PinningFlavor],
) -> list[Obj]:
    integrations, exempt = Integrations.of(context.kueue), exempt_users(context.settings)
    is_strict, pools = context.settings.strict_isolation, Pools.of(context.fleet)
    of_size = [unqueued_size_policy(integrations, pools, of_stages)] if pools.with_accelerators else []
    policies = [
        *gate_policies(integrations, (each.takes_over for each in of_stages)),
        *limit_policies(context.kueue, integrations),
        *selector_policies(context, integrations, pinning),
        *priority_policies(context, integrations, facts.priorities, of_stages),
        *name_policies(context.settings, integrations),
        *isolation_policies(context.settings, integrations, of_stages),
        host_access_policy(integrations),
        *(replace(policy, advisory=not is_strict) for policy in of_size),
        *priority_rights(context.settings, integrations, facts.priorities, of_stages),
        *queue_policies(context.settings, integrations, supplies_defaults=bool(facts.mutating)),
        device_class_policy(integrations),
        *claim_policies(context, integrations, of_stages),
        *copy_policies(context.settings, integrations),
        *surprise_policies(integrations),
        *([pinning_policy(integrations, pinning), *node_limit_policies(integrations, pinning)] if pinning else []),
        *(policy for each in of_stages for policy in each.policies),
    ]
    objects = [policy.object(exempt) for policy in policies]
    objects += [policy.binding(mode) for mode in sorted(modes) for policy in policies]
    objects += warm_up_objects(context.kueue)
    if facts.mutating:
        mutating = default_policies(context, integrations, of_stages) if wants_defaults(context.settings) else []
        mutating += [*node_limit_defaults(integrations, pinning), *stated_requests(integrations)] if pinning else []
        if pinning and context.kueue.allows_tokens:
            mutating.append(pod_tokens_policy(integrations, pinning))
            on_nodes = node_tokens_policy()
            objects += [on_nodes.object(facts.mutating), on_nodes.binding(facts.mutating)]
        mutating += [submitter_policy(integrations)] if integrations.jobs else []
        objects += mutating_objects(mutating, facts.mutating, exempt, ACTIONS)
        if is_strict and "deny" in modes:
            steering = [cpu_pool_policy(integrations, pools)] if of_size and pools.for_cpu else []
            objects += mutating_objects([hidden_devices_policy(of_stages), *steering], facts.mutating, exempt, ["deny"])
    return objects
