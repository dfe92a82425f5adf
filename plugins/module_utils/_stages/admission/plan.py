"""The admission stage. `after` holds the cluster's objects as they will be once the earlier stages have run."""

from __future__ import annotations

from dataclasses import replace

from ..._engine.context import Context
from ..._engine.desired import Desired, Marks
from ..._kube.objects import Objects, Ref, labels_of
from ..._model.fleet import Fleet
from ..._model.integrations import Integrations
from ..kai.names import kai_names
from ..kai.policies import kai_policies, kai_queues_by_team
from .annotations import plan_annotations, without_annotations
from .gates import gate_policies
from .limits import limit_policies
from .names import MODE_LABEL
from .scope import live_modes, planned_modes
from .sentinel import current_revision, sentinel


def plan_admission(context: Context, fleet: Fleet, after: Objects) -> Desired:
    live, modes = context.snapshot.objects, planned_modes(context, after)
    annotations = plan_annotations(context, fleet, after, modes)
    # One patch holds both, so a namespace is never selected before its limits are there.
    marks = [Marks(Ref("Namespace", "", name), {MODE_LABEL: mode}, annotations[name]) for name, mode in modes.items()]
    releases = [
        Marks(Ref.of(namespace), {MODE_LABEL: None}, without_annotations(namespace))
        for namespace in live.of("Namespace")
        if namespace["metadata"]["name"] not in modes
        and (MODE_LABEL in labels_of(namespace) or without_annotations(namespace))
    ]
    if not modes:
        return Desired([], marks, releases)
    integrations, for_kai = Integrations.of(context.kueue), []
    if context.settings.uses_kai or kai_queues_by_team(context, after):
        names = kai_names(context.settings, context.snapshot)
        integrations = replace(integrations, kai=names)
        for_kai = kai_policies(names, integrations, fleet)
    policies = [*gate_policies(integrations), *limit_policies(context.kueue, integrations), *for_kai]
    objects = [policy.object(context.settings.admission_exempt_users) for policy in policies]
    objects += [policy.binding(mode) for mode in sorted(set(modes.values())) for policy in policies]
    return Desired([*objects, *sentinel(current_revision(objects, live))], marks, releases)


def refresh_limits(context: Context, fleet: Fleet, after: Objects) -> list[Marks]:
    """For a run that changes queues but not policies, which must not leave a stale limit behind."""
    annotations = plan_annotations(context, fleet, after, sorted(live_modes(context)))
    return [Marks(Ref("Namespace", "", name), annotations=entries) for name, entries in annotations.items()]
