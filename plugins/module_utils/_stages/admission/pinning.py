"""Refuses work that Kueue could pin to a node where it cannot run. `_model/pinning.py` asks the same in Python."""

from __future__ import annotations

from collections.abc import Sequence

from ..._kube.names import HOSTNAME_LABEL, PINNING_ANNOTATION, TOKEN_PREFIX
from ..._model.integrations import Integrations
from ..._model.pinning import PinningFlavor
from ..._model.scheduling.unseen_rules import AFFINITY, ANTI_AFFINITY, HOST_PORT, NODE_NAME, REMEDIES, REQUIRED, SPREAD
from ..._policy import cel
from ..._policy.cel import cel_map, let, literal
from ..._policy.pod_sets import Found, each_pod_set
from ..._policy.validating import Check, Policy
from .pod_specs import TEMPLATE_CHANGED, outermost, queue_for_workloads, template_rules
from .requests import number
from .team_rules import annotation

HOST = literal(HOSTNAME_LABEL)
# The labels that controllers give a job's pods, which its templates do not show.
_ADDED_LATER = "^(job-name|controller-uid)$|(batch.kubernetes.io|kubeflow.org|sigs.k8s.io|ray.io)/"


def pinned_pods(integrations: Integrations, flavors: Sequence[PinningFlavor]) -> dict[str, str]:
    """Return variables. `pods` has each pod template that Kueue will pin, with the flavors that it can reach."""
    devices = sorted({device for flavor in flavors for device in flavor.devices})
    amount = number("c.?resources.?limits[?device].orValue('0')")
    asks = f"{literal(devices)}.map(device, {cel_map(device='device', amount=f's.containers.map(c, {amount}).sum()')})"
    reached = """variables.flavors.filter(f, selector.all(k, !(k in f.labels) || f.labels[k] == selector[k])
        && asks.all(a, a.device in f.devices && f.devices[a.device] > 0))"""

    def pod(found: Found) -> str:
        spec, labels = (f"{found.template}.{part}.orValue({{}})" for part in ("?spec", "?metadata.?labels"))
        return cel_map(at=found.pointer, spec=spec, labels=labels)

    described = cel_map(at="p.at", labels="p.labels", spec="s", selector="selector", asks="asks", reached=reached)
    described = let("asks", f"{asks}.filter(a, a.amount > 0.0)" if devices else "dyn([])", described)
    described = let("s", "p.spec", let("selector", "s.?nodeSelector.orValue({})", described))
    listed = ", ".join(cel_map(labels=literal(each.labels), devices=literal(each.devices)) for each in flavors)
    return {
        "flavors": f"[{listed}]",
        "queue": queue_for_workloads(integrations),
        "pods": f"""variables.queue != '' && variables.queue in {annotation(PINNING_ANNOTATION)}.split(',')
            ? {each_pod_set("object", pod)}.map(p, has(p.spec.containers), {described}) : dyn([])""",
    }


def required_terms(kind: str) -> str:
    return f"p.spec.?affinity.?{kind}.?{REQUIRED}.orValue([])"


def _is_settled(key: str) -> str:
    """Return CEL for whether every node that Kueue may choose has the same value of the label."""
    same = f"p.reached.all(f, {key} in f.labels && f.labels[?{key}] == p.reached[0].labels[?{key}])"
    return f"({HOST} in p.selector || {key} in p.selector || {same})"


def _stays_apart(key: str, or_else: str = "false") -> str:
    """Return CEL for whether a rule that keeps the pods `p` apart holds. `or_else` is another way to one a node."""
    is_alone = "p.reached.all(f, p.asks.exists(a, a.amount * 2.0 > double(f.devices[a.device])))"
    return f"({_is_settled(key)} || ({key} == {HOST} && ({is_alone} || {or_else})))"


def has_host_port(condition: str = "true") -> str:
    """Return CEL for whether the pods `p` take a port of their node that meets a condition on its `number`."""
    number = """port.?hostPort.orValue(0) > 0 ? int(port.hostPort)
        : p.spec.?hostNetwork.orValue(false) ? int(port.containerPort) : 0"""
    is_taken = let("number", number, f"number > 0 && {condition}")
    return f"{cel.containers_of('p.spec')}.exists(c, c.?ports.orValue([]).exists(port, {is_taken}))"


def has_token(spec: str) -> str:
    return f"{spec}.containers.exists(c, c.?resources.?limits.orValue({{}}).exists(r, r.startsWith('{TOKEN_PREFIX}')))"


def may_match(pods: str) -> str:
    """Return CEL for whether the selector of the term `t` may match these pods."""
    labels, is_added = f"{pods}.labels", f".matches({literal(_ADDED_LATER)})"
    return f"""(t.?labelSelector.?matchLabels.orValue({{}}).all(k,
            k in {labels} ? {labels}[k] == t.labelSelector.matchLabels[k] : k{is_added})
        && t.?labelSelector.?matchExpressions.orValue([]).all(e, e.key in {labels}
            ? (has(e.values) ? ({labels}[e.key] in e.values) == (e.operator == 'In') : e.operator == 'Exists')
            : e.operator in ['NotIn', 'DoesNotExist'] || e.key{is_added}))"""


def pinning_policy(integrations: Integrations, flavors: Sequence[PinningFlavor]) -> Policy:
    token = has_token("p.spec")
    # Only the job's own pods are known to have the same token.
    of_its_own = f"({token} && variables.pods.exists(q, {may_match('q')}))"
    holds = {
        ANTI_AFFINITY: f"{required_terms('podAntiAffinity')}.all(t, {_stays_apart('t.topologyKey', of_its_own)})",
        AFFINITY: f"{required_terms('podAffinity')}.all(t, {_is_settled('t.topologyKey')})",
        SPREAD: f"""p.spec.?topologySpreadConstraints.orValue([]).all(t,
            t.whenUnsatisfiable != 'DoNotSchedule' || {_stays_apart("t.topologyKey")})""",
        HOST_PORT: f"!{has_host_port()} || {_stays_apart(HOST, token)}",
        NODE_NAME: "p.spec.?nodeName.orValue('') == ''",
    }
    return Policy(
        "gpufleet-pinning",
        template_rules(integrations),
        conditions={"outermost": outermost(integrations), "changed": TEMPLATE_CHANGED},
        variables=pinned_pods(integrations, flavors),
        checks=[
            Check(
                f"variables.pods.all(p, {expression})",
                f"Its pods have {rule}, which Kueue ignores when it chooses their nodes. {REMEDIES[rule]}",
            )
            for rule, expression in holds.items()
        ],
        failure_policy="Ignore",
    )
