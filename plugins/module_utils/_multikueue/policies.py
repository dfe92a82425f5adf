"""The policy that keeps a worker's members from passing their jobs off as the manager's."""

from __future__ import annotations

from .._inventory.settings import Settings
from .._kube.names import KUEUE_PREFIX, ORIGIN_LABEL
from .._model.integrations import Integrations
from .._policy.cel import CREATING, TRUSTED, label_of
from .._policy.pod_sets import templates_of
from .._policy.validating import Check, Policy, work_rules

# With this, a job takes the quota of a Workload that exists.
_PREBUILT = f"{KUEUE_PREFIX}prebuilt-workload-name"


def copy_policies(settings: Settings, integrations: Integrations) -> list[Policy]:
    if not settings.membership.manager:
        return []

    def marks(obj: str) -> str:
        # A controller would pass on what its templates have.
        holders = f"([dyn({obj}), dyn({obj}).?spec.?jobTemplate.orValue({{}})] + {templates_of(obj)})"
        annotation = f"dyn(each).?metadata.?annotations[?'{_PREBUILT}']"
        found = (label_of("each", ORIGIN_LABEL), label_of("each", _PREBUILT), annotation)
        joined = " + ".join(f"string({one}.orValue(''))" for one in found)
        return f"{holders}.map(each, {joined}).join('')"

    unchanged = f"{marks('object')} == ({CREATING} ? '' : {marks('oldObject')})"
    made_by_controller = """has(object.metadata.ownerReferences)
        && authorizer.group(request.resource.group).resource(request.resource.resource).check('create').allowed()"""
    message = f"Only the manager of this cluster sets {ORIGIN_LABEL} and {_PREBUILT}. Remove them."
    checks = [Check(f"{unchanged} || {TRUSTED} || ({made_by_controller})", message)]
    return [Policy("gpufleet-copies", work_rules(integrations, "CREATE", "UPDATE"), checks)]
