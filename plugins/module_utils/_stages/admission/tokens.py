"""Makes Kueue give different nodes to small pods that have anti-affinity or a host port, which it does not see.

Kueue does see extended resources. So every node gets one of each token, and such pods ask for one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from string import ascii_lowercase, digits

from ..._kube.names import POOL_LABEL, TOKENS
from ..._model.integrations import Integrations
from ..._model.pinning import PinningFlavor
from ..._policy import cel
from ..._policy.cel import cel_map, let, literal
from ..._policy.mutating import MutatingPolicy, add_entry
from ..._policy.pod_sets import Found, each_pod_set, templates_of
from ..._policy.validating import rule, work_rules
from .pinning import HOST, has_host_port, has_token, may_match, pinned_pods, required_terms
from .pod_defaults import for_each
from .pod_specs import SPECS, TEMPLATE_CHANGED, outermost

_ON_NODES = f"{required_terms('podAntiAffinity')}.filter(t, t.topologyKey == {HOST})"
_RESOURCES, _SECTIONS = "/spec/containers/0/resources", ("limits", "requests")
# Whether pods may get other tokens than before.
_IS_NEW = f"({cel.CREATING} || request.kind.kind in ['Deployment', 'CronJob'])"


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
    keeps_apart = f"(size({_ON_NODES}) > 0 || variables.terms.exists(terms, terms.exists(t, {may_match('p')})))"
    is_its_own = f"({keeps_apart} && n == variables.digest) || {has_host_port(f'number % {len(TOKENS)} == n')}"
    described = cel_map(
        at="p.at",
        container="p.spec.containers[0]",
        tokens=f"{literal(list(range(len(TOKENS))))}.filter(n, {is_its_own})",
    )
    fills_node = "p.reached.all(f, p.asks.exists(a, a.amount >= double(f.devices[a.device])))"
    return MutatingPolicy(
        "gpufleet-pod-tokens",
        work_rules(integrations, "CREATE", "UPDATE"),
        [" + ".join([*_additions(), *_removals()])],
        {
            **pinned_pods(integrations, flavors),
            "terms": f"variables.pods.map(p, size({_ON_NODES}) > 0, {_ON_NODES})",
            "digest": digest,
            "ruled": f"variables.pods.filter(p, {keeps_apart} || {has_host_port()})",
            "asking": f"""!{_IS_NEW} || variables.ruled.exists(p, !{fills_node})
                ? variables.ruled.map(p, {described}) : dyn([])""",
            "templates": f"{_IS_NEW} ? {each_pod_set('object', _first_container)} : dyn([])",
        },
        {
            # This spares most jobs the time that the rest takes.
            "may-matter": f"""{SPECS}.exists(s, has(s.containers) && (s.?affinity.?podAntiAffinity.hasValue()
                || {cel.containers_of("s")}.exists(c, has(c.ports)) || {has_token("s")}))""",
            # Kueue stops or refuses the other kinds if their requests change. Applying a file again drops the tokens.
            "new-template": f"""{_IS_NEW} ? {TEMPLATE_CHANGED}
                : (request.kind.group.contains('.') || request.kind.kind == 'StatefulSet') && {had_tokens}""",
            "outermost": outermost(integrations),
        },
    )


def _first_container(found: Found) -> str:
    return cel_map(at=found.pointer, resources=f"{found.template}.?spec.?containers[?0].?resources.orValue({{}})")


def _pointer(section: str, token: str) -> str:
    return f"{_RESOURCES}/{section}/{token.replace('/', '~1')}"


def _additions() -> Iterator[str]:
    yield for_each("asking", "p", "!has(p.container.resources)", _RESOURCES, "{}")
    for section in _SECTIONS:
        yield for_each("asking", "p", f"!p.container.?resources.?{section}.hasValue()", f"{_RESOURCES}/{section}", "{}")
        for number, token in enumerate(TOKENS):
            yield for_each("asking", "p", f"{number} in p.tokens", _pointer(section, token), "'1'")


def _removals() -> Iterator[str]:
    """A token would outlast its rule, as kubectl apply leaves alone what it has not written."""
    for section, (number, token) in product(_SECTIONS, enumerate(TOKENS)):
        is_wanted = f"variables.asking.exists(p, p.at == t.at && {number} in p.tokens)"
        patch = f"JSONPatch{{op: 'remove', path: string(t.at) + '{_pointer(section, token)}'}}"
        yield f"variables.templates.map(t, t.resources.?{section}[?'{token}'].hasValue() && !{is_wanted}, {patch})"
