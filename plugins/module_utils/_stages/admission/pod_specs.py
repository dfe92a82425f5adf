"""What the policies share that judge the pod templates of every kind of work."""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine import cel
from ..._engine.policy import StagePolicies, job_rules, rule, service_rules
from ..._kube.objects import Obj
from ..._model.integrations import Integrations

IS_POD = "(request.kind.kind == 'Pod')"
SPECS = f"{cel.templates_of('object')}.map(t, has(t.spec), t.spec)"
# The kinds whose updates are judged have one template each, at one of these places.
TEMPLATE_CHANGED = f"""{cel.CREATING} || dyn(object).spec.?template != dyn(oldObject).spec.?template
    || dyn(object).spec.?jobTemplate != dyn(oldObject).spec.?jobTemplate"""


def template_rules(integrations: Integrations, pods: bool = True) -> list[Obj]:
    """Match whatever brings a new pod template.

    Updates of jobs are left out. Kueue rewrites their templates as it starts and stops them, which must never fail.
    """
    return [
        *job_rules(integrations, "CREATE"),
        rule("batch", ["cronjobs"], "CREATE", "UPDATE"),
        *service_rules("CREATE", "UPDATE"),
        *([rule("", ["pods"], "CREATE")] if pods else []),
    ]


def scheduled_elsewhere(of_stages: Iterable[StagePolicies]) -> str:
    """Return CEL for whether the pod spec `s` is for a scheduler that keeps teams to their quotas by itself."""
    names = [each.scheduler_name for each in of_stages]
    return f"(s.?schedulerName.orValue('') in {cel.literal(names)})" if names else "false"


def is_among(value: str, names: Iterable[str]) -> str:
    listed = sorted(names)
    return f"({value} in {cel.literal(listed)})" if listed else "false"
