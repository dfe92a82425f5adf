"""The policies that refuse the resource claims which Kueue cannot count. A job with one would wait for ever."""

from __future__ import annotations

from collections.abc import Sequence

from ..._engine.context import Context
from ..._kube.names import DEVICE_CLASS_PREFIX, DRA_SUFFIX, LEVELS_ANNOTATION
from ..._model.integrations import Integrations
from ..._model.kueue import Kueue
from ..._model.releases import CLAIMS_WITH_CONSTRAINTS_AND_CONFIG, CLAIMS_WITH_SELECTORS, places_by_pod_spec
from ..._policy.cel import TRUSTED, cel_map, let, literal
from ..._policy.validating import Check, ForEach, Policy, StagePolicies, rule
from .pod_specs import SPECS, TEMPLATE_CHANGED, outermost, queue_for_workloads, scheduled_elsewhere, template_rules
from .requests import number

_NEVER = "Kueue never admits a job whose claim has"
DEVICE_CLASS_POLICY = "gpufleet-device-classes"
DEVICE_CLASS_REMEDY = (
    "Make a ResourceClaimTemplate with that deviceClassName, and name it in the pod's resourceClaims. Or request the "
    "class's extendedResourceName, if it has one."
)


def claim_policies(context: Context, integrations: Integrations, of_stages: Sequence[StagePolicies]) -> list[Policy]:
    kueue = context.kueue
    if context.settings.workers:
        return [
            _on_claims(
                integrations, [Check(_none("true", ()), "A job with a resource claim cannot be sent to a worker.")]
            )
        ]
    if not kueue.claim_resources:
        return []
    # Another scheduler's jobs may use the same templates.
    return [_claims(kueue, integrations, of_stages), _templates(kueue, advisory=bool(of_stages)), _replacements(kueue)]


def device_class_policy(integrations: Integrations) -> Policy:
    """Refuse a request by the name of a DeviceClass. From Kubernetes 1.36, it gets a device that no quota counts."""
    names = " || ".join(
        f"c.?resources.?{section}.orValue({{}}).exists(r, r.startsWith('{DEVICE_CLASS_PREFIX}'))"
        for section in ("requests", "limits")
    )
    containers = "(s.?containers.orValue([]) + s.?initContainers.orValue([]))"
    return Policy(
        DEVICE_CLASS_POLICY,
        template_rules(integrations),
        conditions={"changed": TEMPLATE_CHANGED},
        checks=[
            Check(
                f"!{SPECS}.exists(s, {containers}.exists(c, {names}))",
                f"No queue counts a device that is requested as {DEVICE_CLASS_PREFIX}<class>. {DEVICE_CLASS_REMEDY}",
            )
        ],
    )


def _none(test: str, of_stages: Sequence[StagePolicies]) -> str:
    """Return CEL for whether no claim `c` of work for Kueue meets the test."""
    claims = f"s.?resourceClaims.orValue([]).exists(c, {test}) && !{scheduled_elsewhere(of_stages)}"
    return f"variables.queue == '' || !{SPECS}.exists(s, {claims})"


def _claims(kueue: Kueue, integrations: Integrations, of_stages: Sequence[StagePolicies]) -> Policy:
    checks = [
        Check(
            _none("c.?resourceClaimName.orValue('') != ''", of_stages),
            "Kueue never admits a job that names a ResourceClaim, as it cannot count one that pods share. Make a "
            "ResourceClaimTemplate, and name that in resourceClaimTemplateName.",
        )
    ]
    if not places_by_pod_spec(kueue.version):
        levels = f"namespaceObject.metadata.?annotations[?'{LEVELS_ANNOTATION}'].orValue('').split(',')"
        is_placed = f"{levels}.exists(e, e.startsWith(variables.queue + '=') && !e.endsWith('='))"
        checks.append(
            Check(
                f"{_none('true', of_stages)} || !{is_placed}",
                "This release of Kueue never admits a job with a resource claim to a queue that places pods on nodes. "
                f"Use the queue whose name ends in {DRA_SUFFIX}, if there is one.",
            )
        )
    return _on_claims(integrations, checks)


def _on_claims(integrations: Integrations, checks: list[Check]) -> Policy:
    return Policy(
        "gpufleet-claims",
        template_rules(integrations),
        conditions={"changed": TEMPLATE_CHANGED, "outermost": outermost(integrations)},
        variables={"queue": queue_for_workloads(integrations)},
        checks=checks,
        failure_policy="Ignore",
    )


def _templates(kueue: Kueue, advisory: bool) -> Policy:
    def none(test: str) -> str:
        return f"!variables.devices.?requests.orValue([]).exists(r, {test})"

    checks = [
        Check(none("has(r.firstAvailable)"), f"{_NEVER} firstAvailable. Ask for one class, under `exactly`."),
        Check(
            none("r.?exactly.?allocationMode.orValue('') == 'All'"),
            f"{_NEVER} the allocationMode All. Use ExactCount, with a `count`.",
        ),
        Check(
            none("r.?exactly.?adminAccess.orValue(false)"),
            "With adminAccess, a claim reaches devices that other jobs hold, and no quota counts it. Remove it.",
        ),
    ]
    if not CLAIMS_WITH_SELECTORS.is_in(kueue.version):
        advice = (
            f"Remove them, and choose the pool with a nodeSelector. Kueue {CLAIMS_WITH_SELECTORS.since} takes them."
        )
        checks.append(Check(none("size(r.?exactly.?selectors.orValue([])) > 0"), f"{_NEVER} selectors. {advice}"))
    if not CLAIMS_WITH_CONSTRAINTS_AND_CONFIG.is_in(kueue.version):
        checks.append(
            Check(
                "size(variables.devices.?constraints.orValue([])) + size(variables.devices.?config.orValue([])) == 0",
                f"{_NEVER} constraints or a config. Kueue {CLAIMS_WITH_CONSTRAINTS_AND_CONFIG.since} takes them.",
            )
        )
    return Policy(
        "gpufleet-claim-templates",
        [rule("resource.k8s.io", ["resourceclaimtemplates"], "CREATE", version="v1")],
        # A driver's controller makes templates too, and would only try again.
        conditions={"a-member": f"!{TRUSTED}"},
        variables={"devices": "dyn(object).?spec.?spec.?devices.orValue({})"},
        checks=checks,
        failure_policy="Ignore",
        advisory=advisory,
    )


def _replacements(kueue: Kueue) -> Policy:
    """Refuse a template that asks for more than Kueue has counted for a job that names it."""
    times = """size(p.template.spec.?resourceClaims.orValue([]).filter(c,
        c.?resourceClaimTemplateName.orValue('') == object.metadata.name))"""
    names_it = f"({times} > 0)"
    is_over = "params.?status.?conditions.orValue([]).exists(c, c.type == 'Finished' && c.status == 'True')"
    resources = literal(kueue.claim_resources)
    # Each pod set that Kueue has counted, with the number of its pods and their total.
    counted = f"""has(params.status.admission)
        ? params.status.admission.podSetAssignments.map(a, a.name == p.name,
            {cel_map(pods="a.?count.orValue(p.count)", total="a.?resourceUsage.orValue({})")})
        : params.status.?resourceRequests.orValue([]).map(a, a.name == p.name,
            {cel_map(pods="p.count", total="a.?resources.orValue({})")})"""
    asked = f"""([0] + variables.requests.map(other, {resources}[?other.deviceClassName].orValue('') == resource,
        int(other.?count.orValue(1)))).sum()"""
    requests = "dyn(object).spec.spec.?devices.?requests.orValue([]).map(r, has(r.exactly), r.exactly)"
    fits = let(
        "resource",
        f"{resources}[?r.deviceClassName].orValue('')",
        f"double({asked} * {times} * int(a.pods)) <= {number('a.total[?resource].orValue(0)')}",
    )
    return Policy(
        "gpufleet-claim-replacements",
        [rule("resource.k8s.io", ["resourceclaimtemplates"], "CREATE", version="v1")],
        conditions={
            "in-use": f"has(params.status) && !{is_over} && params.spec.podSets.exists(p, {names_it})",
            "a-member": f"!{TRUSTED}",
        },
        variables={"requests": requests},
        checks=[
            Check(
                f"params.spec.podSets.all(p, !{names_it} || ({counted}).all(a, variables.requests.all(r, {fits})))",
                "A queued job names this template, and Kueue has counted fewer devices for it. Give the larger "
                "template another name, or delete that job first.",
            )
        ],
        failure_policy="Ignore",
        for_each=ForEach(kueue.api.kinds["Workload"].api_version, "Workload"),
    )
