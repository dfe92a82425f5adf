"""Makes Kueue see that a volume or a runtime class limits a pod to some nodes, which its spec does not show.

A mutating policy copies the limit into the pod's node affinity. Without one, a job that lacks it is refused.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._kube.names import HOSTNAME_LABEL
from ..._model.integrations import Integrations
from ..._model.pinning import PinningFlavor
from ..._model.scheduling.unseen_rules import REQUIRED
from ..._policy import cel
from ..._policy.cel import cel_map, let, literal
from ..._policy.mutating import MutatingPolicy
from ..._policy.validating import Check, ForEach, Policy, work_rules
from .pinning import pinned_pods
from .pod_defaults import for_each
from .pod_specs import IS_POD, SPECS, TEMPLATE_CHANGED, outermost, template_rules


@dataclass(frozen=True)
class _Source:
    name: str
    for_each: ForEach
    # CEL: whether `params` limits any pod of the namespace, and whether the pod spec `s` uses it.
    limits: str
    is_used: str
    # CEL: its node selector terms, each as a list of requirements, and what a message calls it.
    terms: str
    words: str


_SOURCES = (
    _Source(
        "volumes",
        ForEach("v1", "PersistentVolume"),
        # A volume that is retained goes on naming its claim, which may have been made again since.
        """params.spec.?claimRef.?namespace.orValue('') == request.namespace && has(params.spec.nodeAffinity)
            && !(params.?status.?phase.orValue('') in ['Released', 'Failed'])""",
        """s.?volumes.orValue([]).exists(v,
            v.?persistentVolumeClaim.?claimName.orValue('') == params.spec.claimRef.name)""",
        "params.spec.nodeAffinity.required.nodeSelectorTerms.map(t, t.?matchExpressions.orValue([]))",
        "'The volume of the claim ' + params.spec.claimRef.name",
    ),
    _Source(
        "runtime-classes",
        ForEach("node.k8s.io/v1", "RuntimeClass"),
        "params.?scheduling.?nodeSelector.hasValue()",
        "s.?runtimeClassName.orValue('') == params.metadata.name",
        f"""[params.scheduling.nodeSelector.map(k,
            {cel_map(key="k", operator="'In'", values="[params.scheduling.nodeSelector[k]]")})]""",
        "'The runtime class ' + params.metadata.name",
    ),
)
_OWN_TERMS = f"p.spec.?affinity.?nodeAffinity.?{REQUIRED}.?nodeSelectorTerms.orValue([])"


def _variables(source: _Source, integrations: Integrations, flavors: Sequence[PinningFlavor]) -> dict[str, str]:
    """Return variables. `astray` has the pod templates that Kueue could pin to a node outside the limit."""
    follows = """own.exists(x, x.key == e.key && x.operator == e.operator && (e.operator == 'In'
            ? x.values.all(v, v in e.values) : x.?values.orValue([]) == e.?values.orValue([])))
        || (e.operator == 'In' && (e.key in p.selector ? p.selector[e.key] in e.values
            : p.reached.all(f, e.key in f.labels && f.labels[e.key] in e.values)))"""
    own = f"(size({_OWN_TERMS}) == 0 ? dyn([[]]) : dyn({_OWN_TERMS}.map(t, t.?matchExpressions.orValue([]))))"
    is_within = f"{own}.all(own, variables.terms.exists(term, term.all(e, {follows})))"
    uses = let("s", "p.spec", source.is_used)
    return {
        **pinned_pods(integrations, flavors),
        "terms": f"dyn({source.terms})",
        "astray": f"variables.pods.filter(p, {uses} && !('{HOSTNAME_LABEL}' in p.selector || {is_within}))",
    }


def _is_used(source: _Source) -> str:
    return f"{source.limits} && {SPECS}.exists(s, {source.is_used})"


def node_limit_policies(integrations: Integrations, flavors: Sequence[PinningFlavor]) -> list[Policy]:
    remedy = "variables.terms[0].map(e, e.operator == 'In', string(e.key) + ': ' + string(e.values[0])).join(', ')"
    cause = " works only on some nodes, which Kueue does not see. Add this to the pods' nodeSelector: "
    return [
        Policy(
            f"gpufleet-{source.name}",
            template_rules(integrations),
            conditions={"used": _is_used(source), "outermost": outermost(integrations), "changed": TEMPLATE_CHANGED},
            variables=_variables(source, integrations, flavors),
            checks=[
                Check(
                    "size(variables.astray) == 0",
                    f"Its {source.for_each.kind}{cause}the labels that this names.",
                    cel.truncated(f"{source.words} + {literal(cause)} + {remedy}"),
                )
            ],
            failure_policy="Ignore",
            for_each=source.for_each,
        )
        for source in _SOURCES
    ]


def node_limit_defaults(integrations: Integrations, flavors: Sequence[PinningFlavor]) -> list[MutatingPolicy]:
    def requirements(listed: str) -> str:
        return f"{listed}.map(e, {cel_map(key='e.key', operator='e.operator', values='e.?values.orValue([])')})"

    def patches(condition: str, pointer: str, value: str) -> str:
        return for_each("astray", "p", condition, pointer, value)

    own, fields = requirements("t.?matchExpressions.orValue([])"), requirements("t.?matchFields.orValue([])")
    alone = f"variables.terms.map(term, {cel_map(matchExpressions=requirements('term'))})"
    # Terms are alternatives, so each of the pod's own gets the limit. Of several limits, the first will do.
    joined = cel_map(matchExpressions=f"{own} + {requirements('variables.terms[0]')}", matchFields=fields)
    terms = f"size({_OWN_TERMS}) == 0 ? dyn({alone}) : dyn({_OWN_TERMS}.map(t, {joined}))"
    mutation = " + ".join(
        (
            patches("!has(p.spec.affinity)", "/spec/affinity", "{}"),
            patches("!p.spec.?affinity.?nodeAffinity.hasValue()", "/spec/affinity/nodeAffinity", "{}"),
            patches("true", f"/spec/affinity/nodeAffinity/{REQUIRED}", cel_map(nodeSelectorTerms=terms)),
        )
    )
    # Kueue queues a Deployment's pods one by one, and its claim may have been bound since it was made.
    is_replica = f"{IS_POD} && {cel.owned_by('object', ['apps/replicaset'])}"
    return [
        MutatingPolicy(
            f"gpufleet-{source.name}",
            work_rules(integrations, "CREATE"),
            [mutation],
            _variables(source, integrations, flavors),
            {"used": _is_used(source), "queued-as-such": f"{outermost(integrations)} || ({is_replica})"},
            source.for_each,
        )
        for source in _SOURCES
    ]
