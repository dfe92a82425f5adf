"""MutatingAdmissionPolicies and their bindings. Only some clusters serve them, and in different versions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._cluster.cluster import Cluster
from .._cluster.reader import Reader, our_objects
from .._kube.client import ignoring_forbidden
from .._kube.kinds import KindInfo, Order
from .._kube.objects import Obj, dig, new_object
from .._model.releases import MUTATING_POLICIES_IN_ALPHA, MUTATING_POLICIES_IN_BETA, MUTATING_POLICIES_IN_V1
from .validating import EVERYTHING, ForEach, matching_spec, one_line

_GROUP = "admissionregistration.k8s.io"
_POLICIES = "mutatingadmissionpolicies"


@dataclass(frozen=True)
class MutatingKinds:
    policy: KindInfo
    binding: KindInfo


def read_mutating_kinds(reader: Reader) -> MutatingKinds | None:
    """Return the kinds in the best version that has them. Before Kubernetes 1.36, a server has none by default."""
    client, cluster = reader.client, reader.cluster
    is_stable = cluster.kubernetes >= MUTATING_POLICIES_IN_V1
    for api_version in (f"{_GROUP}/{each}" for each in cluster.groups.get(_GROUP, []) if is_stable or each != "v1"):
        if any(item["name"] == _POLICIES for item in dig(client.get(f"/apis/{api_version}"), "resources") or []):
            return MutatingKinds(
                KindInfo("MutatingAdmissionPolicy", api_version, _POLICIES, order=Order.DEFINITION),
                KindInfo("MutatingAdmissionPolicyBinding", api_version, "mutatingadmissionpolicybindings"),
            )
    return None


def read_mutating_policies(reader: Reader, needed: bool) -> MutatingKinds | None:
    """List our mutating policies. Unless they are `needed`, an account may lack the right."""
    with ignoring_forbidden(not needed):
        if kinds := read_mutating_kinds(reader):
            reader.list_all(our_objects((kinds.policy, kinds.binding)))
            reader.add_kinds((kinds.policy, kinds.binding))
        return kinds
    return None


def how_to_enable(cluster: Cluster) -> str:
    """Return the cause and the remedy for a setting that needs mutating policies."""
    cause = "needs MutatingAdmissionPolicies, which this cluster does not serve."
    version = "v1beta1" if cluster.kubernetes >= MUTATING_POLICIES_IN_BETA else "v1alpha1"
    if cluster.kubernetes >= MUTATING_POLICIES_IN_V1:
        return f"{cause} Do not turn them off in the API server's --feature-gates or --runtime-config."
    if cluster.kubernetes < MUTATING_POLICIES_IN_ALPHA:
        return f"{cause} Upgrade Kubernetes: it has them from 1.32 behind a feature gate, and by default from 1.36."
    return (
        f"{cause} Start the API server with --feature-gates=MutatingAdmissionPolicy=true and "
        f"--runtime-config={_GROUP}/{version}=true, or upgrade to Kubernetes 1.36."
    )


def add(pointer: str, value: str) -> str:
    return f"JSONPatch{{op: 'add', path: {pointer}, value: {value}}}"


def add_entry(pointer: str, key: str, value: str) -> str:
    """Return CEL for the patch that sets a key of the mapping at `pointer`. The key and the value are CEL too."""
    return add(f"{pointer} + '/' + jsonpatch.escapeKey({key})", value)


@dataclass(frozen=True)
class MutatingPolicy:
    name: str
    rules: list[Obj]
    # CEL for lists of JSONPatch. An apply configuration could not set atomic fields, such as tolerations.
    patches: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)
    for_each: ForEach | None = None

    def object(self, kinds: MutatingKinds, exempt_users: Sequence[str] = ()) -> Obj:
        # An object that a policy cannot evaluate goes through as it is.
        spec = matching_spec(self.rules, self.conditions, self.variables, "Ignore", exempt_users)
        spec |= self.for_each.of_policy() if self.for_each else {}
        mutations = [{"patchType": "JSONPatch", "jsonPatch": {"expression": one_line(each)}} for each in self.patches]
        # A second pass would append to lists again.
        return new_object(kinds.policy, self.name, spec={**spec, "mutations": mutations, "reinvocationPolicy": "Never"})

    def binding(self, kinds: MutatingKinds, **selectors: Obj) -> Obj:
        spec = {"policyName": self.name, "matchResources": {**EVERYTHING, **selectors}}
        return new_object(kinds.binding, self.name, spec=self.for_each.of_binding(spec) if self.for_each else spec)
