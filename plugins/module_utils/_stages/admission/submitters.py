"""The mutating policy that notes who has submitted a job, which Kubernetes does not keep."""

from __future__ import annotations

from ..._kube.names import USER_ANNOTATION
from ..._model.integrations import Integrations
from ..._policy.cel import literal
from ..._policy.mutating import MutatingPolicy, add, add_entry
from ..._policy.validating import job_rules


def submitter_policy(integrations: Integrations) -> MutatingPolicy:
    annotations = literal("/metadata/annotations")
    note = add_entry(annotations, literal(USER_ANNOTATION), "request.userInfo.username")
    return MutatingPolicy(
        "gpufleet-submitters",
        job_rules(integrations, "CREATE"),
        [f"(has(object.metadata.annotations) ? [] : [{add(annotations, '{}')}]) + [{note}]"],
        conditions={"not-by-a-controller": "!has(object.metadata.ownerReferences)"},
    )
