"""The policies on work that can get in other teams' way, but may be honest. Without strict isolation, they warn."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._inventory.settings import Settings
from ..._kube.names import DEVICE_VARIABLES, HOST_ACCESS_ANNOTATION, LIMITS_PREFIX, POOL_LABEL
from ..._kube.objects import dig
from ..._kube.pod_spec import containers_of, pod_requests
from ..._kube.quantity import amount
from ..._model.discovery.resources import Accelerators
from ..._model.integrations import Integrations
from ..._model.scheduling.unseen_rules import REQUIRED
from ..._policy import cel
from ..._policy.cel import has_accelerators, literal
from ..._policy.mutating import MutatingPolicy, add
from ..._policy.pod_sets import pod_sets_of
from ..._policy.validating import Check, Policy, StagePolicies, rule
from .existing_work import Work, wants_accelerators
from .pod_specs import IS_POD, SPECS, TEMPLATE_CHANGED, scheduled_elsewhere, template_rules
from .requests import number
from .team_rules import annotation
from .variables import AdmissionSettings

# A node has 110 pod slots by default, and a GPU node at least 11 cores for them.
_MOST_SMALL_PODS = 50
_SMALL_CPU = "100m"
_HIDING = ["", "none", "void"]
ISOLATION_POLICY = "gpufleet-isolation"


def isolation_policies(
    settings: Settings, integrations: Integrations, of_stages: Sequence[StagePolicies]
) -> list[Policy]:
    advisory, most_seconds = not settings.strict_isolation, settings.of(AdmissionSettings).max_grace_period
    too_long = (
        f"A pod keeps its accelerators while it stops, even once they are another job's. Give it at most {most_seconds}"
    )
    grown = "dyn(object).spec.?replicas.orValue(0) > dyn(oldObject).spec.?replicas.orValue(0)"
    templates = Policy(
        ISOLATION_POLICY,
        template_rules(integrations),
        conditions={"changed": f"{TEMPLATE_CHANGED} || {grown}"},
        variables={"specs": SPECS, "podSets": f"{IS_POD} ? dyn([]) : {pod_sets_of('object')}"},
        checks=[
            _small_pods(),
            _anti_affinity(),
            _device_variables(scheduled_elsewhere(of_stages)),
            Check(
                f"""variables.specs.all(s, s.?terminationGracePeriodSeconds.orValue(0) <= {most_seconds}
                    || !{has_accelerators("s")})""",
                f"{too_long} as terminationGracePeriodSeconds.",
            ),
            Check(
                "variables.specs.all(s, s.?nodeName.orValue('') == '')",
                "With nodeName, a pod skips the scheduler and can take a node that is meant for another job. Use a "
                f"nodeSelector instead, such as on {POOL_LABEL} or kubernetes.io/hostname.",
            ),
        ],
        advisory=advisory,
    )
    deletions = Policy(
        "gpufleet-pod-deletions",
        [rule("", ["pods"], "DELETE")],
        conditions={"slow": f"dyn(request).?options.?gracePeriodSeconds.orValue(0) > {most_seconds}"},
        checks=[Check(f"!{has_accelerators('oldObject.spec')} || {cel.TRUSTED}", f"{too_long} seconds of grace.")],
        advisory=advisory,
    )
    return [templates, deletions]


def _small_pods() -> Check:
    def cores(owner: str, default: str) -> str:
        return number(f"{owner}.?resources.?requests.?cpu.or({owner}.?resources.?limits.?cpu).orValue({default})")

    # The first default in a queue's limits is that of a LimitRange for cpu.
    record = f"namespaceObject.metadata.?annotations[?('{LIMITS_PREFIX}' + {cel.QUEUES}[0])].orValue('|||').split('|')"
    default = cel.let("record", record, "record[1].startsWith('cpu') ? record[3].split(',')[0] : ''")
    of_containers = f"""p.spec.containers.map(c, {cores("c", "given == '' ? '0' : given")}).sum()"""
    each = f"""[{cores("p.spec", "'0'")}, {of_containers}].max()"""
    small = f"!{has_accelerators('p.spec')} && {cel.let('given', default, each)} < {number(literal(_SMALL_CPU))}"
    return Check(
        f"""([0] + variables.podSets.map(p, int(p.count))).sum() <= {_MOST_SMALL_PODS}
        || ([0] + variables.podSets.map(p, {small}, int(p.count))).sum() <= {_MOST_SMALL_PODS}""",
        f"This runs more than {_MOST_SMALL_PODS} pods at once that cost next to no quota, and so can fill the "
        f"pod slots of other teams' nodes. Request at least {_SMALL_CPU} cpu for each, or run fewer at once.",
    )


def _anti_affinity() -> Check:
    terms = "s.?affinity.?podAntiAffinity.?requiredDuringSchedulingIgnoredDuringExecution.orValue([])"
    return Check(
        f"""variables.specs.all(s, {terms}.all(term,
            !has(term.namespaceSelector) && term.?namespaces.orValue([]).all(name, name == request.namespace)))""",
        "Required anti-affinity against other namespaces keeps other teams' pods off this pod's nodes. Remove "
        "`namespaces` and `namespaceSelector` from the term, or make it a preferred one.",
    )


def _device_variables(elsewhere: str) -> Check:
    shows_devices = f"""c.?env.orValue([]).exists(e, e.name in {literal(DEVICE_VARIABLES)}
        && (has(e.valueFrom) || !(e.?value.orValue('') in {literal(_HIDING)})))"""
    alone = "{'containers': [c]}"
    return Check(
        f"""variables.specs.all(s, {elsewhere} || size(s.?resourceClaims.orValue([])) > 0
            || {cel.containers_of("s")}.all(c, !{shows_devices} || {has_accelerators(alone)}))""",
        "A container that requests no accelerator sets NVIDIA_VISIBLE_DEVICES or its like, which can give it other "
        "jobs' GPUs. Remove the variable, or request the GPUs.",
    )


def hidden_devices_policy(of_stages: Sequence[StagePolicies]) -> MutatingPolicy:
    """Return the policy that voids the variable by which most CUDA images see every GPU of their node."""
    entry = "{'name': 'NVIDIA_VISIBLE_DEVICES', 'value': 'void'}"
    alone = "{'containers': [c]}"
    is_exposed = f"""!{has_accelerators(alone)} && size(c.?resources.?claims.orValue([])) == 0
        && !c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES')"""

    def patches(field: str) -> str:
        listed = f"dyn(object).spec.?{field}.orValue([])"
        at = f"'/spec/{field}/' + string({listed}.map(other, string(other.name)).indexOf(string(c.name)))"
        appended, first = add(f"{at} + '/env/-'", entry), add(f"{at} + '/env'", f"[{entry}]")
        return f"{listed}.map(c, {is_exposed}, has(c.env) ? {appended} : {first})"

    return MutatingPolicy(
        "gpufleet-hidden-devices",
        [rule("", ["pods"], "CREATE")],
        [f"variables.applies ? {patches('containers')} + {patches('initContainers')} : []"],
        {
            "applies": f"""{annotation(HOST_ACCESS_ANNOTATION)} == 'refused'
                && !{cel.let("s", "dyn(object).spec", scheduled_elsewhere(of_stages))}"""
        },
    )


def intrusions(work: Work, settings: Settings, accelerators: Accelerators) -> Iterator[str]:
    """Yield why the policy on templates refuses the next pods of this work."""
    most_seconds = settings.of(AdmissionSettings).max_grace_period
    for spec in work.specs:
        has_devices = wants_accelerators(spec, accelerators)
        terms = dig(spec, "affinity", "podAntiAffinity", REQUIRED) or ()
        own = {work.ref.namespace}
        if any("namespaceSelector" in term or not own.issuperset(term.get("namespaces") or ()) for term in terms):
            yield "have required anti-affinity against other namespaces"
        idle = (c for c in containers_of(spec) if not wants_accelerators({"containers": [c]}, accelerators))
        variables = (each for c in idle for each in c.get("env") or () if each["name"] in DEVICE_VARIABLES)
        shows_devices = any("valueFrom" in each or each.get("value", "") not in _HIDING for each in variables)
        if shows_devices and not (work.is_scheduled_elsewhere or spec.get("resourceClaims")):
            yield "set NVIDIA_VISIBLE_DEVICES or its like in a container without an accelerator"
        if has_devices and (spec.get("terminationGracePeriodSeconds") or 0) > most_seconds:
            yield f"have a grace period of over {most_seconds} seconds"
        if spec.get("nodeName"):
            yield "have a nodeName"
        is_small = not has_devices and pod_requests(spec).get("cpu", 0) < amount("cpu", _SMALL_CPU)
        if work.ref.kind == "CronJob" and is_small and work.pods > _MOST_SMALL_PODS:
            yield f"run over {_MOST_SMALL_PODS} pods at once with less than {_SMALL_CPU} cpu"
