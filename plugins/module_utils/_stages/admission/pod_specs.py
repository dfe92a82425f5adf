"""What the policies share that judge the pod templates of every kind of work."""

from __future__ import annotations

from collections.abc import Iterable

from ..._kube.names import QUEUE_LABEL
from ..._kube.objects import Obj
from ..._model.integrations import Integrations
from ..._model.job_kinds import JOB_KINDS
from ..._policy import cel
from ..._policy.pod_sets import templates_of
from ..._policy.validating import StagePolicies, custom_service_rules, job_rules, rule, service_rules

IS_POD = "(request.kind.kind == 'Pod')"
SPECS = f"{templates_of('object')}.map(t, has(t.spec), t.spec)"
# The kinds whose updates are judged have one template each, at one of these places.
TEMPLATE_CHANGED = f"""{cel.CREATING} || dyn(object).spec.?template != dyn(oldObject).spec.?template
    || dyn(object).spec.?jobTemplate != dyn(oldObject).spec.?jobTemplate"""


def outermost(integrations: Integrations) -> str:
    """Return CEL for whether the object is not part of other work, which was checked when it was submitted."""
    makers = [each for each in JOB_KINDS.values() if each.group in ("", "apps") and each.kind != "Pod"]
    makers += [each for each in JOB_KINDS.values() if each.framework in integrations.pod_based and each.is_custom]
    return "!" + cel.owned_by("object", sorted({*integrations.jobs, *(each.qualified for each in makers)}))


def label_for_workloads(obj: str, key: str) -> str:
    """Return CEL for the label that the object's Workloads go by, or for ''."""
    own, of_template = cel.label_of(obj, key), cel.label_of(f"dyn({obj}).spec.template", key)
    inner = f"""(request.kind.kind == 'CronJob' ? {cel.label_of(f"dyn({obj}).spec.jobTemplate", key)}
        : request.kind.kind in ['Deployment', 'StatefulSet'] ? {own}.or({of_template})
        : request.kind.group in ['apps', ''] && !{IS_POD} ? {of_template} : {own})"""
    return f"string({inner}.orValue(''))"


def label_changed(key: str) -> str:
    return f"{label_for_workloads('object', key)} != {label_for_workloads('oldObject', key)}"


def queue_for_workloads(integrations: Integrations) -> str:
    named = label_for_workloads("object", QUEUE_LABEL)
    return cel.let("named", named, f"named != '' ? named : {cel.default_queue(integrations)}")


def template_rules(integrations: Integrations, pods: bool = True) -> list[Obj]:
    """Match whatever brings a new pod template.

    Updates of jobs are left out. Kueue rewrites their templates as it starts and stops them, which must never fail.
    """
    return [
        *job_rules(integrations, "CREATE"),
        rule("batch", ["cronjobs"], "CREATE", "UPDATE"),
        *service_rules("CREATE", "UPDATE"),
        *custom_service_rules(integrations, "CREATE"),
        *([rule("", ["pods"], "CREATE")] if pods else []),
    ]


def scheduled_elsewhere(of_stages: Iterable[StagePolicies]) -> str:
    """Return CEL for whether the pod spec `s` is for a scheduler that keeps teams to their quotas by itself."""
    names = [each.scheduler_name for each in of_stages]
    return f"(s.?schedulerName.orValue('') in {cel.literal(names)})" if names else "false"


def is_among(value: str, names: Iterable[str]) -> str:
    listed = sorted(names)
    return f"({value} in {cel.literal(listed)})" if listed else "false"
