"""Makes Kueue give different nodes to small pods that have anti-affinity or a host port, which it does not see.

Kueue does see extended resources. So every node gets one of each token, and such pods ask for one.
"""

from __future__ import annotations

from collections.abc import Sequence
from string import ascii_lowercase, digits

from ..._kube.names import POOL_LABEL, TOKENS
from ..._model.integrations import Integrations
from ..._model.pinning import PinningFlavor
from ..._policy import cel
from ..._policy.cel import cel_map, let, literal
from ..._policy.mutating import MutatingPolicy, add_entry
from ..._policy.pod_sets import templates_of
from ..._policy.validating import rule, work_rules
from .pinning import HOST, has_host_port, has_token, pinned_pods, required_terms, stays_apart
from .pod_defaults import for_each
from .pod_specs import TEMPLATE_CHANGED, outermost

_ON_NODES = f"{required_terms('podAntiAffinity')}.filter(t, t.topologyKey == {HOST})"
_RESOURCES = "/spec/containers/0/resources"


def node_tokens_policy() -> MutatingPolicy:
    """Return the policy that adds the tokens when a kubelet reports, which it does at least every five minutes."""
    sections = ("capacity", "allocatable")
    patches = (
        f"{literal(list(TOKENS))}.map(token, {add_entry(literal(f'/status/{each}'), 'token', literal('1'))})"
        for each in sections
    )
    return MutatingPolicy(
        "gpufleet-node-tokens",
        [rule("", ["nodes/status"], "UPDATE")],
        [" + ".join(patches)],
        conditions={
            "in-a-pool": f"{cel.label_of('object', POOL_LABEL)}.hasValue()",
            "has-reported": " && ".join(f"has(object.status.{each})" for each in sections),
            # A kubelet that finds its Node made anew sets extended resources to zero.
            "lacks-them": " || ".join(
                f"string(dyn(object).status.?{each}[?'{TOKENS[0]}'].orValue('')) != '1'" for each in sections
            ),
        },
    )


def pod_tokens_policy(integrations: Integrations, flavors: Sequence[PinningFlavor]) -> MutatingPolicy:
    """Return the policy that has pods ask for tokens. The same selector, or the same port, gives the same token."""
    had_tokens = f"{templates_of('oldObject')}.exists(t, t.?spec.?containers.hasValue() && {has_token('t.spec')})"
    values = """(selector.?matchLabels.orValue({}).map(k, string(selector.matchLabels[k]))
        + selector.?matchExpressions.orValue([]).map(e, e.?values.orValue([]).map(v, string(v)).join(''))).join('')"""
    text = let("selector", "variables.terms[0][0].?labelSelector.orValue({})", values)
    # A sum does not depend on the order of a mapping's keys.
    digest = f"('a' + {text}).split('').map(c, '{ascii_lowercase}{digits}'.indexOf(c) + 1).sum() % {len(TOKENS)}"
    is_its_own = f"(size({_ON_NODES}) > 0 && n == variables.digest) || {has_host_port(f'number % {len(TOKENS)} == n')}"
    described = cel_map(
        at="p.at",
        container="p.spec.containers[0]",
        tokens=f"{literal(list(range(len(TOKENS))))}.filter(n, {is_its_own})",
    )
    # The template of a job cannot change, but applying an operator's file again drops the tokens.
    may_change = "request.kind.group in ['apps', ''] && request.kind.kind != 'Pod' || request.kind.kind == 'CronJob'"
    return MutatingPolicy(
        "gpufleet-pod-tokens",
        work_rules(integrations, "CREATE", "UPDATE"),
        [" + ".join(_patches())],
        {
            **pinned_pods(integrations, flavors),
            "ruled": f"variables.pods.filter(p, size({_ON_NODES}) > 0 || {has_host_port()})",
            "terms": f"variables.ruled.map(p, size({_ON_NODES}) > 0, {_ON_NODES})",
            "digest": digest,
            # Large pods keep apart by themselves, but not from a small one of the same job.
            "asking": f"""variables.ruled.exists(p, !{stays_apart(HOST)}) || (!({cel.CREATING}) && {had_tokens})
                ? variables.ruled.map(p, {described}) : dyn([])""",
        },
        {
            "new-template": f"""{cel.CREATING} || (({may_change}) ? {TEMPLATE_CHANGED}
                : request.kind.group.contains('.') && {had_tokens})""",
            "outermost": outermost(integrations),
        },
    )


def _patches() -> list[str]:
    patches = [for_each("asking", "p", "!has(p.container.resources)", _RESOURCES, "{}")]
    for section in ("limits", "requests"):
        pointer = f"{_RESOURCES}/{section}"
        patches.append(for_each("asking", "p", f"!p.container.?resources.?{section}.hasValue()", pointer, "{}"))
        patches += [
            for_each("asking", "p", f"{number} in p.tokens", f"{pointer}/{token.replace('/', '~1')}", "'1'")
            for number, token in enumerate(TOKENS)
        ]
    return patches
