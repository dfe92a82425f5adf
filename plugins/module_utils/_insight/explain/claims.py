"""Why Kueue cannot count a workload's resource claims. Only its message shows this."""

from __future__ import annotations

from ..report.wording import quoted
from .finding import Finding

_AGAIN = "and submit the job again."
# Words of Kueue's message, and what to do then.
_ADVICE = {
    "use of resource claims": f"Name a ResourceClaimTemplate in place of the ResourceClaim, {_AGAIN}",
    "is not mapped in DRA": "If the DeviceClass exists, an administrator should run site.yml, which maps it.",
    "failed to get claim spec": "Create the ResourceClaimTemplate, or correct its name and submit the job again.",
    "uses DRA resources but": "An administrator should turn that feature gate on.",
    "ResourceClaimTemplate": f"Make a template that asks for an exact count of devices which exist, {_AGAIN}",
}


def uncountable_claim(said: str) -> Finding | None:
    advice = next((advice for words, advice in _ADVICE.items() if words in said), None)
    return Finding("claim", f"Kueue says {quoted(said)}.", advice) if advice else None
