"""The variables of the policies."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._inventory.fields import Boolean, ListOf, Option, Text
from ..._inventory.variables import ADMISSION_MODE


@dataclass(frozen=True)
class AdmissionSettings:
    admission_mode: str = "deny"
    admission_exempt_users: list[str] = field(default_factory=list)
    admission_check_node_size: bool = True


ADMISSION_VARIABLES = {
    "admission_mode": Option(ADMISSION_MODE, "What happens to work that breaks a policy."),
    "admission_exempt_users": Option(ListOf(Text()), "Users and service accounts that no policy applies to."),
    "admission_check_node_size": Option(Boolean(), "Refuse pods that are larger than any node of today."),
}
