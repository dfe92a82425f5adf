"""The policies on work that can get in other teams' way, but may be honest. They warn, unless isolation is strict."""

from __future__ import annotations

from collections.abc import Sequence

from ..._inventory.settings import Settings
from ..._kube.names import DEVICE_VARIABLES, LIMITS_PREFIX, POOL_LABEL
from ..._model.integrations import Integrations
from ..._policy import cel
from ..._policy.cel import has_accelerators, literal
from ..._policy.pod_sets import pod_sets_of
from ..._policy.validating import Check, Policy, StagePolicies, rule
from .pod_specs import IS_POD, SPECS, TEMPLATE_CHANGED, scheduled_elsewhere, template_rules
from .requests import number
from .variables import AdmissionSettings

# A node has 110 pod slots by default, and a GPU node at least 11 cores for them.
_MOST_SMALL_PODS = 50
_SMALL_CPU = "100m"


def isolation_policies(
    settings: Settings, integrations: Integrations, of_stages: Sequence[StagePolicies]
) -> list[Policy]:
    advisory, most_seconds = not settings.strict_isolation, settings.of(AdmissionSettings).max_grace_period
    too_long = (
        f"A pod keeps its accelerators while it stops, even once they are another job's. Give it at most {most_seconds}"
    )
    grown = "dyn(object).spec.?replicas.orValue(0) > dyn(oldObject).spec.?replicas.orValue(0)"
    templates = Policy(
        "gpufleet-isolation",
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
        && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'none', 'void'])))"""
    alone = "{'containers': [c]}"
    return Check(
        f"""variables.specs.all(s, {elsewhere} || size(s.?resourceClaims.orValue([])) > 0
            || {cel.containers_of("s")}.all(c, !{shows_devices} || {has_accelerators(alone)}))""",
        "A container that requests no accelerator sets NVIDIA_VISIBLE_DEVICES or its like, which can give it other "
        "jobs' GPUs. Remove the variable, or request the GPUs.",
    )
