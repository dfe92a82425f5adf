"""ValidatingAdmissionPolicies and their bindings, with the server's defaults spelt out so that none shows as drift."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._kube.names import CLOSED, MODE_LABEL
from .._kube.objects import Obj, new_object, with_metadata
from .._model.integrations import Integrations, resource_of
from .._model.job_kinds import JOB_KINDS, plurals_by_group
from .cel import literal

POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
ACTIONS = {"deny": ["Deny"], "warn": ["Warn"], "audit": ["Audit"]}
EVERYTHING: Obj = {"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}


@dataclass(frozen=True)
class Check:
    holds: str
    # Shown when there is no `explanation`, or it cannot be evaluated.
    message: str
    # CEL. The server evaluates it for every request, without the authorizer.
    explanation: str = ""


@dataclass(frozen=True)
class ForEach:
    """Has the API server evaluate a policy once for each object of a kind, which CEL sees as `params`."""

    api_version: str
    kind: str

    def of_policy(self) -> Obj:
        return {"paramKind": {"apiVersion": self.api_version, "kind": self.kind}}

    def of_binding(self, spec: Obj) -> Obj:
        # A Job's pods would each pay for all those evaluations again.
        not_of_jobs = {"matchExpressions": [{"key": "batch.kubernetes.io/job-name", "operator": "DoesNotExist"}]}
        selected = {**spec["matchResources"], "objectSelector": not_of_jobs}
        return {**spec, "matchResources": selected, "paramRef": {"selector": {}, "parameterNotFoundAction": "Allow"}}


@dataclass(frozen=True)
class Policy:
    name: str
    rules: list[Obj]
    checks: list[Check]
    variables: dict[str, str] = field(default_factory=dict)
    # matchConditions, which can read neither variables nor namespaceObject.
    conditions: dict[str, str] = field(default_factory=dict)
    failure_policy: str = "Fail"
    # Whether it only warns, even in the mode deny.
    advisory: bool = False
    annotations: dict[str, str] = field(default_factory=dict)
    for_each: ForEach | None = None

    def object(self, exempt_users: Sequence[str] = ()) -> Obj:
        spec = matching_spec(self.rules, self.conditions, self.variables, self.failure_policy, exempt_users)
        spec |= self.for_each.of_policy() if self.for_each else {}
        obj = new_object(POLICY, self.name, spec={**spec, "validations": list(map(_validation, self.checks))})
        return with_metadata(obj, "annotations", self.annotations) if self.annotations else obj

    def binding(self, mode: str) -> Obj:
        selected = {**EVERYTHING, "namespaceSelector": {"matchLabels": {MODE_LABEL: mode}}}
        actions = ["Deny"] if mode == CLOSED else ACTIONS["warn" if self.advisory and mode == "deny" else mode]
        spec = {"policyName": self.name, "validationActions": actions, "matchResources": selected}
        return new_object(
            BINDING, f"{self.name}-{mode}", spec=self.for_each.of_binding(spec) if self.for_each else spec
        )


def matching_spec(
    rules: list[Obj],
    conditions: Mapping[str, str],
    variables: Mapping[str, str],
    failure_policy: str,
    exempt_users: Sequence[str],
) -> Obj:
    """Return the fields that validating and mutating policies share."""
    if exempt_users:
        exempt = f"request.userInfo.username in {literal(sorted(set(exempt_users)))}"
        conditions = {**conditions, "not-exempt": f"!({exempt})"}
    spec = {
        "failurePolicy": failure_policy,
        "matchConstraints": {**EVERYTHING, "resourceRules": rules},
        "matchConditions": [{"name": name, "expression": one_line(text)} for name, text in conditions.items()],
        "variables": [{"name": name, "expression": one_line(text)} for name, text in variables.items()],
    }
    return {key: value for key, value in spec.items() if value}


def rule(group: str, plurals: Sequence[str], *operations: str, version: str = "") -> Obj:
    version = version or ("v1" if group in ("", "apps", "batch") else "*")
    return {
        "apiGroups": [group],
        "apiVersions": [version],
        "operations": list(operations),
        "resources": list(plurals),
        "scope": "*",
    }


def _validation(check: Check) -> Obj:
    validation = {"expression": one_line(check.holds), "message": check.message, "reason": "Forbidden"}
    return {**validation, "messageExpression": one_line(check.explanation)} if check.explanation else validation


def one_line(expression: str) -> str:
    return " ".join(line.strip() for line in expression.strip().split("\n"))


@dataclass(frozen=True)
class StagePolicies:
    """What a stage adds to the admission stage, for work that another scheduler queues in Kueue's place."""

    policies: list[Policy]
    # CEL that holds for such work. The admission stage's own policies let it pass, and `policies` check it.
    takes_over: str
    # The schedulerName of its pods.
    scheduler_name: str
    # Annotations for the namespaces of each team.
    annotations: Mapping[str, Mapping[str, str]]


def job_rules(integrations: Integrations, *operations: str) -> list[Obj]:
    plurals = defaultdict(list)
    for group, plural in map(resource_of, integrations.jobs):
        plurals[group].append(plural)
    return [rule(group, names, *operations) for group, names in plurals.items()]


def service_rules(*operations: str) -> list[Obj]:
    """Match the built-in kinds that keep pods running."""
    services = (each for each in JOB_KINDS.values() if each.group in ("", "apps") and each.kind != "Pod")
    by_group = plurals_by_group(services)
    return [rule(group, sorted(plurals), *operations) for group, plurals in by_group.items()]


def work_rules(integrations: Integrations, *operations: str) -> list[Obj]:
    """Match every kind whose labels can reach a Workload."""
    return [
        *job_rules(integrations, *operations),
        rule("batch", ["cronjobs"], *operations),
        *service_rules(*operations),
        rule("", ["pods"], *operations),
        *custom_service_rules(integrations, *operations),
    ]


def custom_service_rules(integrations: Integrations, *operations: str) -> list[Obj]:
    """Match the operators' kinds that Kueue queues through their pods."""
    kinds = (each for each in JOB_KINDS.values() if each.is_custom and each.queueing != "suspend")
    return [rule(each.group, [each.plural], *operations) for each in kinds if integrations.reach(each)]
