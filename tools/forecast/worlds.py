"""Small random clusters that share nothing, so that one Kueue can run many of them side by side."""

from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Any

from tools.driver.jobs import GPU, PRIORITY_LABEL, job
from tools.sandbox import fleet
from tools.sandbox.api import Object

POOL_LABEL, RACK_LABEL = "example.com/pool", "example.com/rack"
_CLASSES, _USERS = ("low", "middle", "high"), ("ada", "bo")
_SIZES = [(1, 1), (1, 3), (2, 1), (2, 1), (3, 1), (4, 1), (4, 1), (4, 2), (5, 1), (8, 1), (8, 1), (8, 2)]
_OPTIONS: dict[str, list[Any]] = {
    "reclaim": ["Any", "Any", "Any", "LowerPriority", "Never"],
    "evicts_own": ["Never", "Never", "LowerPriority"],
    "strategy": ["BestEffortFIFO"] * 5 + ["StrictFIFO"],
    "borrowing": [None, None, None, 0, 4],
    "lending": [None, None, None, 2],
    "weight": [1, 1, 1, 2, 3, 0],
}


def kueue_object(kind: str, name: str, namespace: str = "", **fields: Any) -> Object:
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, **fields}


@dataclass
class Team:
    name: str
    cohort: str
    takes_turns: bool
    options: dict[str, Any]
    # GPUs by pool.
    quota: dict[str, int] = field(default_factory=dict)


class World:
    """Four teams on 32 or 48 GPUs. Every second world places pods on nodes."""

    def __init__(self, number: int, seed: int) -> None:
        self.name, self.places_pods = f"w{number}", number % 2 == 0
        self.random = random = Random(f"{seed}/{number}")
        self._numbers = count()
        sizes = random.choice([(4,), (4,), (6,), (2, 2), (4, 2)])
        self.pools = {f"{self.name}-pool{index}": size for index, size in enumerate(sizes)}
        self.classes = {f"{self.name}-{name}": 10 * index for index, name in enumerate(_CLASSES)}
        cohorts = random.choice([[self.name], [f"{self.name}-x", f"{self.name}-y"]])
        self.departments = dict.fromkeys(cohorts if len(cohorts) > 1 else (), 1)
        self.teams = [
            Team(
                f"{self.name}-{letter}",
                cohorts[index % len(cohorts)],
                random.random() < 0.15,
                {name: random.choice(values) for name, values in _OPTIONS.items()},
                {pool: 2 * nodes for pool, nodes in self.pools.items()},
            )
            for index, letter in enumerate("abcd")
        ]
        self.excluded: set[str] = set()

    @property
    def has_turns(self) -> bool:
        return any(team.takes_turns for team in self.teams)

    def nodes(self) -> list[Object]:
        nodes = []
        for pool, size in self.pools.items():
            for index in range(size):
                node = fleet.h100(name := f"{pool}-node{index}")
                in_pool = "none" if name in self.excluded else pool
                node["metadata"]["labels"] |= {POOL_LABEL: in_pool, RACK_LABEL: f"{pool}-rack{index // 2}"}
                nodes.append(node)
        return nodes

    def objects(self) -> list[Object]:
        topology = {"topologyName": self.name} if self.places_pods else {}
        levels = [{"nodeLabel": label} for label in (RACK_LABEL, "kubernetes.io/hostname")]
        tolerations = [{"key": GPU, "operator": "Exists"}]
        return [
            kueue_object("Topology", self.name, spec={"levels": levels}),
            *(
                kueue_object(
                    "ResourceFlavor",
                    pool,
                    spec={"nodeLabels": {POOL_LABEL: pool}, "tolerations": tolerations} | topology,
                )
                for pool in self.pools
            ),
            *(kueue_object("WorkloadPriorityClass", name, value=value) for name, value in self.classes.items()),
            *(
                kueue_object("Cohort", name, spec={"parentName": self.name, "fairSharing": {"weight": weight}})
                for name, weight in self.departments.items()
            ),
            *map(self._cluster_queue, self.teams),
            *(kueue_object("LocalQueue", u, t.name, spec={"clusterQueue": t.name}) for t in self.teams for u in _USERS),
        ]

    def _cluster_queue(self, team: Team) -> Object:
        def resources(gpus: int) -> list[Object]:
            limits = {"borrowingLimit": team.options["borrowing"], "lendingLimit": team.options["lending"]}
            limits["lendingLimit"] = limits["lendingLimit"] and min(gpus, limits["lendingLimit"])
            return [
                {"name": GPU, "nominalQuota": gpus, **{key: n for key, n in limits.items() if n is not None}},
                {"name": "cpu", "nominalQuota": 12 * gpus},
                {"name": "memory", "nominalQuota": f"{200 * gpus}Gi"},
            ]

        flavors = [{"name": pool, "resources": resources(gpus)} for pool, gpus in team.quota.items()]
        spec = {
            "cohortName": team.cohort,
            "namespaceSelector": {},
            "queueingStrategy": team.options["strategy"],
            "preemption": {
                "reclaimWithinCohort": team.options["reclaim"],
                "withinClusterQueue": team.options["evicts_own"],
            },
            "fairSharing": {"weight": team.options["weight"]},
            "resourceGroups": [{"coveredResources": [GPU, "cpu", "memory"], "flavors": flavors}],
            **({"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}} if team.takes_turns else {}),
        }
        return kueue_object("ClusterQueue", team.name, spec=spec)

    def new_job(self) -> Object:
        random = self.random
        (gpus, pods), team = random.choice(_SIZES), random.choices(self.teams, (4, 3, 2, 1))[0]
        made = job(
            f"job-{next(self._numbers)}",
            team.name,
            random.choice(_USERS),
            {GPU: gpus, "cpu": gpus * random.choice([1, 4, 8, 12]), "memory": f"{gpus * 16}Gi"},
            pods,
            {POOL_LABEL: random.choice(list(self.pools))} if random.random() < 0.15 else None,
            {PRIORITY_LABEL: random.choice(list(self.classes))},
        )
        if self.places_pods and pods > 1 and (how := random.choice([None, "required", "preferred"])):
            made["spec"]["template"]["metadata"] = {
                "annotations": {f"kueue.x-k8s.io/podset-{how}-topology": RACK_LABEL}
            }
        return made

    def edit(self) -> str:
        """Change one thing, and return what."""
        random = self.random
        team, other = random.sample(self.teams, 2)
        what = random.choice([*_OPTIONS, *["quota"] * 8, "priority", "priority", "node", "department"])
        if what == "priority":
            name = random.choice(list(self.classes))
            self.classes[name] = random.choice([n for n in range(0, 30, 5) if n != self.classes[name]])
        elif what == "node" and self.places_pods:
            self.excluded = set() if self.excluded else {random.choice(self.nodes())["metadata"]["name"]}
        elif what == "department" and self.departments:
            name = random.choice(list(self.departments))
            self.departments[name] = self.departments[name] % 3 + 1
        elif what in _OPTIONS:
            team.options[what] = random.choice([each for each in _OPTIONS[what] if each != team.options[what]])
        else:
            what, pool = "quota", random.choice(list(self.pools))
            team, other = sorted((team, other), key=lambda each: not each.quota[pool])
            moved = min(team.quota[pool], random.choice([1, 2, 4, 8]))
            team.quota[pool] -= moved
            other.quota[pool] += moved
        return what
