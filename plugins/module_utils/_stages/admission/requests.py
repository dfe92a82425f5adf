"""CEL for what one pod asks of the resource `r`, as a double in cores, bytes or devices."""

from __future__ import annotations

from ..._policy.cel import is_accelerator, let


def number(quantity: str) -> str:
    """Return CEL for a quantity as a double.

    In a custom resource, a quantity may be an integer. Without dyn, CEL would choose one overload too early.
    """
    return f"quantity(string(dyn({quantity}))).asApproximateFloat()"


def exceeds(asked: str, limit: str) -> str:
    """Return CEL for `asked > limit`.

    The tolerance is above the rounding of a double and below the smallest unit of Kueue, a millicore.
    """
    return f"{asked} > {limit} * 1.000000000000001 + 0.0005"


def spelt(value: str, resource: str) -> str:
    """Return CEL that formats an exact amount, as in `1536Mi (about 1.5Gi)`."""
    cores = let("m", "int(v * 1000.0 + 0.5)", "m % 1000 == 0 ? string(m / 1000) : string(m) + 'm'")
    size = let(
        "b",
        "int(v + 0.5)",
        """b == 0 ? '0' : b % 1073741824 == 0 ? string(b / 1073741824) + 'Gi'
        : (b % 1048576 == 0 ? string(b / 1048576) + 'Mi' : string(b) + ' bytes') + (b < 1073741824 ? ''
            : ' (about ' + string(b / 1073741824) + '.' + string(b % 1073741824 * 10 / 1073741824) + 'Gi)')""",
    )
    is_bytes = f"{resource} in ['memory', 'ephemeral-storage'] || {resource}.startsWith('hugepages-')"
    return let("v", f"double({value})", f"v > 9e15 ? string(v) : {is_bytes} ? {size} : {cores}")


def accelerators_in(container: str) -> str:
    """Return CEL for the number of devices that a container asks for, of whatever resource."""
    amount = number(f"{container}.resources.limits[r]")
    return f"([0.0] + {container}.?resources.?limits.orValue({{}}).map(r, {is_accelerator('r')}, {amount})).sum()"


def accelerators_of(spec: str) -> str:
    """Return CEL for the number of devices that a pod holds."""
    devices, inits = accelerators_in("c"), f"{spec}.?initContainers.orValue([])"
    is_sidecar = "c.?restartPolicy.orValue('') == 'Always'"
    sidecars = f"([0.0] + {inits}.map(c, {is_sidecar}, {devices})).sum()"
    main = f"([0.0] + {spec}.containers.map(c, {devices})).sum()"
    return f"({sidecars} + ([{main}] + {inits}.map(c, !({is_sidecar}), {devices})).max())"


def summed(spec: str) -> str:
    """Return CEL for the request of a pod that has only ordinary containers and gets no LimitRange defaults."""
    return f"""{spec}.containers.map(c, {_written("'0'")}).sum()"""


def charged(spec: str, default: str, pod_level: bool) -> str:
    """Return CEL for the request that Kueue counts. It uses a LimitRange's default even if a larger limit is set."""
    container = f"""c.?resources.?requests[?r].hasValue() || {default} == '' ? {_written("'0'")}
        : [{_written(default)}, {number(default)}].min()"""
    total = _total(spec, container)
    if pod_level:
        total = f"({spec}.?resources.?requests[?r].hasValue() ? {number(f'{spec}.resources.requests[r]')} : {total})"
    return f"{total} + {_overhead(spec)}"


def scheduled(spec: str, default: str) -> str:
    """Return CEL for the request that the scheduler counts. A pod-level limit applies only if no container has one."""
    containers = _total(spec, _written(f"({default} == '' ? '0' : {default})"))
    or_limit = let("t", containers, f"""t > 0.0 ? t : {number(f"{spec}.?resources.?limits[?r].orValue('0')")}""")
    pod_level = number(f"{spec}.resources.requests[r]")
    return f"({spec}.?resources.?requests[?r].hasValue() ? {pod_level} : {or_limit}) + {_overhead(spec)}"


def _written(default: str) -> str:
    return number(f"c.?resources.?requests[?r].or(c.?resources.?limits[?r]).orValue({default})")


def _overhead(spec: str) -> str:
    overhead = number(f"{spec}.overhead[?r].orValue('0')")
    return f"(has({spec}.overhead) ? {overhead} : 0.0)"


def _total(spec: str, container: str) -> str:
    """Return CEL for a pod's effective request. An init container runs alone, except for the sidecars before it."""
    inits = f"""{spec}.initContainers.map(c, {{'name': dyn(c.name), 'asks': dyn({container}),
        'sidecar': dyn(c.?restartPolicy.orValue('') == 'Always')}})"""
    peak = """(inits.map(i, double(i.asks) + ([0.0] + inits.filter(j,
        j.sidecar && names.indexOf(j.name) < names.indexOf(i.name)).map(j, double(j.asks))).sum())
        + [([main] + inits.filter(j, j.sidecar).map(j, double(j.asks))).sum()]).max()"""
    with_inits = let("inits", inits, let("names", "inits.map(i, string(i.name))", peak))
    main = f"{spec}.containers.map(c, {container}).sum()"
    return let("main", main, f"has({spec}.initContainers) ? {with_inits} : main")
