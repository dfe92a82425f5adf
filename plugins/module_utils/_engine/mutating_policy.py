"""MutatingAdmissionPolicies and their bindings. Only some clusters serve them, and in different versions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._kube.client import Client
from .._kube.kinds import KindInfo, Order
from .._kube.objects import Obj, dig, new_object
from .._model.snapshot import Snapshot
from .policy import EVERYTHING, matching_spec, one_line

_GROUP = "admissionregistration.k8s.io"
_POLICIES = "mutatingadmissionpolicies"


@dataclass(frozen=True)
class MutatingKinds:
    policy: KindInfo
    binding: KindInfo


def read_mutating_kinds(client: Client, snapshot: Snapshot) -> MutatingKinds | None:
    """Return the kinds in the best version that has them. Before Kubernetes 1.36, a server has none by default."""
    for api_version in (f"{_GROUP}/{version}" for version in snapshot.groups.get(_GROUP, [])):
        if any(item["name"] == _POLICIES for item in dig(client.get(f"/apis/{api_version}"), "resources") or []):
            return MutatingKinds(
                KindInfo("MutatingAdmissionPolicy", api_version, _POLICIES, order=Order.DEFINITION),
                KindInfo("MutatingAdmissionPolicyBinding", api_version, "mutatingadmissionpolicybindings"),
            )
    return None


@dataclass(frozen=True)
class MutatingPolicy:
    name: str
    rules: list[Obj]
    # CEL for lists of JSONPatch. An apply configuration could not set atomic fields, such as tolerations.
    patches: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)
    failure_policy: str = "Fail"

    def object(self, kinds: MutatingKinds, exempt_users: Sequence[str] = ()) -> Obj:
        spec = matching_spec(self.rules, self.conditions, self.variables, self.failure_policy, exempt_users)
        mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": one_line(each)}} for each in self.patches]
        # A second pass would append to lists again.
        return new_object(kinds.policy, self.name, spec={**spec, "mutations": mutations, "reinvocationPolicy": "Never"})

    def binding(self, kinds: MutatingKinds, namespace_selector: Obj) -> Obj:
        selected = {**EVERYTHING, "namespaceSelector": namespace_selector}
        return new_object(kinds.binding, self.name, spec={"policyName": self.name, "matchResources": selected})
