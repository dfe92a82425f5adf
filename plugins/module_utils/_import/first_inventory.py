"""Guesses pools and teams for a cluster that has never had Kueue."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from .._cluster.reader import Reader
from .._inventory.problems import Problems
from .._inventory.wording import count, join_truncated
from .._kube.client import Client
from .._kube.objects import Obj
from .._kube.quantity import Amounts
from .._model.discovery.text import dns_label, slug
from .._model.fleet import Fleet
from .._model.quota_tree import Key
from .._stages.registry import read_settings
from .._stages.resolve import resolve_fleet
from .findings import Findings
from .gpu_users import GpuUser, is_of_the_system, read_gpu_users, read_submitters
from .other_queues import OtherQueue, read_other_queues

# No team may get this name: Kueue would put all unlabelled work of its namespaces into its queue.
_DEFAULT = "default"


@dataclass
class _Guess:
    namespaces: list[str]
    queue: OtherQueue | None = None
    quota: dict[Key, int] = field(default_factory=dict)
    sources: list[str] = field(default_factory=list)


def first_inventory(client: Client, findings: Findings) -> Obj:
    (reader := Reader(client)).read_hardware()
    fleet = resolve_fleet(read_settings({}, Problems()), reader.cluster, Problems())
    sizes = {
        (pool.name, unit): pool.capacity[unit]
        for pool in fleet.pools.values()
        for unit in pool.units
        if unit != "cpu" and pool.capacity.get(unit)
    }
    users = read_gpu_users(client, fleet, findings)
    teams = _teams(users, read_other_queues(client, reader.cluster, fleet, findings))
    if not (sizes and teams):
        return {}
    for team in teams.values():
        _guess_quota(team, [users[name] for name in team.namespaces if name in users], sizes)
    _fit_into_pools(list(teams.values()), sizes)
    has_rest = sum(sum(team.quota.values()) for team in teams.values()) < sum(sizes.values())
    submitters = read_submitters(client)
    entries = [
        {**_entry(name, team, fleet, sizes, has_rest), **_members(team, submitters)}
        for name, team in sorted(teams.items())
    ]
    findings.sources |= {("gpufleet_teams", name): team.sources for name, team in teams.items()}
    for name, pool in fleet.pools.items():
        devices = join_truncated(f"{n} {unit}" for (of, unit), n in sizes.items() if of == name) or "no accelerator"
        findings.sources["gpufleet_pools", name] = [f"Discovered: {count(len(pool.nodes), 'node')}, with {devices}."]
    findings.settings["gpufleet_admission_mode"] = (
        "warn",
        "Work that is accepted today is still accepted. Remove this line once the report lists nothing to refuse.",
    )
    return {"gpufleet_pools": [{"name": name} for name in fleet.pools], "gpufleet_teams": entries}


def _teams(users: Mapping[str, GpuUser], queues: list[OtherQueue]) -> dict[str, _Guess]:
    teams: dict[str, _Guess] = {}
    for queue in queues:
        name = dns_label(slug(queue.name))
        name = dns_label(name, queue.product.lower()) if name in (*teams, _DEFAULT) or is_of_the_system(name) else name
        used = f"jobs of {join_truncated(queue.namespaces)} name most" if queue.namespaces else "no job names"
        teams[name] = _Guess(
            [*queue.namespaces], queue, sources=[f"From {queue.product}'s queue {queue.name}, which {used}."]
        )
    taken = {namespace for team in teams.values() for namespace in team.namespaces}
    for namespace in (name for name in users if name not in taken):
        source = f"From the namespace {namespace}, which uses GPUs or has a ResourceQuota for them."
        name = f"{_DEFAULT}-team" if namespace == _DEFAULT else namespace
        teams.setdefault(name, _Guess([], sources=[source])).namespaces.append(namespace)
    for name, team in teams.items():
        # The namespace of its own name may be another team's.
        team.namespaces = team.namespaces or [dns_label(name, "jobs") if name in taken else name]
    return teams


def _guess_quota(team: _Guess, users: list[GpuUser], sizes: Mapping[Key, int]) -> None:
    held = sum((user.held for user in users), Counter[Key]())
    if team.queue:
        team.quota = dict(_over_pools(team.queue.quota, held, sizes))
        team.sources.append("quota, weights and limit: those of that queue.")
        return
    (user,) = users
    team.quota = {key: n for key, n in held.items() if key in sizes and key[1] not in user.allowed}
    if team.quota:
        team.sources.append(f"quota: the {sum(team.quota.values())} that its pods hold now.")
    if promised := dict(_over_pools(user.allowed, held, sizes)):
        team.quota |= promised
        allowed = join_truncated(f"{n} {resource}" for resource, n in user.allowed.items())
        team.sources.append(
            f"quota: from the ResourceQuota {join_truncated(user.resource_quotas)}, which allows {allowed}."
        )
    if not team.quota:
        team.sources.append("No quota could be told, so it shares what the other teams' quotas leave.")


def _over_pools(promised: Amounts, held: Counter[Key], sizes: Mapping[Key, int]) -> Iterator[tuple[Key, int]]:
    """Split each amount between the pools that have the resource: as the team uses them, or else by their sizes."""
    for resource, amount in promised.items():
        having = {key: size for key, size in sizes.items() if key[1] == resource}
        weights = {key: held[key] for key in having if held[key]} or having
        yield from ((key, n) for key, n in zip(weights, _split(amount, list(weights.values())), strict=True) if n)


def _split(amount: int, weights: list[int]) -> list[int]:
    """Split in proportion, giving what rounding leaves to the largest remainders."""
    total = sum(weights)
    parts = [amount * weight // total for weight in weights]
    by_remainder = sorted(range(len(weights)), key=lambda index: -(amount * weights[index] % total))
    for index in by_remainder[: amount - sum(parts)]:
        parts[index] += 1
    return parts


def _fit_into_pools(teams: list[_Guess], sizes: Mapping[Key, int]) -> None:
    """A ResourceQuota is a cap, and those of a cluster often add up to more than it has."""
    for key, size in sizes.items():
        having = [team for team in teams if team.quota.get(key)]
        if (promised := sum(team.quota[key] for team in having)) > size:
            for team, part in zip(having, _split(size, [team.quota[key] for team in having]), strict=True):
                team.sources.append(
                    f"In {key[0]}, {team.quota[key]} became {part}, as {promised} were promised of {size}."
                )
                team.quota[key] = part


def _entry(name: str, team: _Guess, fleet: Fleet, sizes: Mapping[Key, int], has_rest: bool) -> Obj:
    def by_pool(amounts: Mapping[Key, int]) -> Obj:
        pools = {pool: {r: n for (of, r), n in amounts.items() if of == pool} for pool, _ in sorted(amounts)}
        return {pool: own if len(fleet.pools[pool].units) > 1 else sum(own.values()) for pool, own in pools.items()}

    entry: Obj = {"name": name, "namespaces": sorted(team.namespaces), "quota": by_pool(team.quota)}
    if queue := team.queue:
        weight = int(queue.weight) if queue.weight == int(queue.weight) else queue.weight
        entry |= {"share": weight if has_rest and not team.quota else None, "borrow_weight": weight != 1 and weight}
        caps = dict(_caps(queue.limit, team.quota, sizes))
        entry["borrow"] = by_pool(caps)
        if queue.limit and not caps:
            team.sources.append("Its limit is left out, as `borrow` counts from a fixed quota.")
    return {key: value for key, value in entry.items() if value and (key, value) != ("namespaces", [name])}


def _caps(limits: Amounts, quota: Mapping[Key, int], sizes: Mapping[Key, int]) -> Iterator[tuple[Key, int]]:
    """A limit holds for all pools together, so what it leaves above the quota is split between them."""
    for resource, limit in limits.items():
        having = {key: size for key, size in sizes.items() if key[1] == resource}
        if owned := sum(quota.get(key, 0) for key in having):
            yield from zip(having, _split(max(0, limit - owned), list(having.values())), strict=True)


def _members(team: _Guess, submitters: Mapping[str, list[tuple[str, Obj]]]) -> Obj:
    """A member may submit in all of the team's namespaces, so only those become one who can already."""
    by_namespace = [{(each["kind"], each["name"]) for _, each in submitters.get(name, ())} for name in team.namespaces]
    everywhere = set[tuple[str, str]].intersection(*by_namespace)
    if not everywhere:
        team.sources.append("No members: no RoleBinding lets the same user or group create jobs in all its namespaces.")
        return {}
    bindings = sorted({f"{name}/{binding}" for name in team.namespaces for binding, _ in submitters[name]})
    team.sources.append(f"members: whom the RoleBinding {join_truncated(bindings)} lets create jobs or pods.")
    members = {f"{kind.lower()}s": sorted(n for of, n in everywhere if of == kind) for kind in ("User", "Group")}
    return {"members": {key: names for key, names in members.items() if names}}
