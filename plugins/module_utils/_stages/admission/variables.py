"""The variables of the policies."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._inventory.durations import Duration
from ..._inventory.fields import Boolean, ListOf, Names, Option
from ..._inventory.kubernetes_fields import OBJECT_NAME
from ..._inventory.settings import Settings
from ..._inventory.team_variables import ADMISSION_MODE
from ..._inventory.workload_defaults import WORKLOAD_DEFAULTS, WorkloadDefaults
from ..._kube.limits import MAX_EXPRESSION
from ..._kube.names import MANAGERS_USER


@dataclass(frozen=True)
class AdmissionSettings:
    admission_mode: str = "deny"
    admission_exempt_users: list[str] = field(default_factory=list)
    admission_check_node_size: bool = True
    allowed_pod_priority_classes: list[str] = field(default_factory=list)
    # In seconds.
    max_grace_period: int = 1800
    workload_defaults: WorkloadDefaults = field(default_factory=WorkloadDefaults)


ADMISSION_VARIABLES = {
    "admission_mode": Option(ADMISSION_MODE, "What happens to work that breaks a policy."),
    "admission_exempt_users": Option(
        Names(MAX_EXPRESSION - 100), "Users and service accounts that no policy applies to."
    ),
    "admission_check_node_size": Option(Boolean(), "Refuse pods that are larger than any node of today."),
    "allowed_pod_priority_classes": Option(
        ListOf(OBJECT_NAME, words=True), "PriorityClasses that teams' pods may name, although they can evict others."
    ),
    "max_grace_period": Option(
        Duration(30, 7 * 86_400), "The longest time that a pod with accelerators should be given to stop."
    ),
    "workload_defaults": Option(WORKLOAD_DEFAULTS, "What a job gets where it states nothing."),
}


def exempt_users(settings: Settings) -> list[str]:
    """A manager has checked what it sends, and a default would make a job differ from its Workload."""
    return [
        *settings.of(AdmissionSettings).admission_exempt_users,
        *([MANAGERS_USER] if settings.membership.manager else []),
    ]
