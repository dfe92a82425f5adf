"""Sets of node overlays: worked examples, and random ones."""

from typing import NamedTuple

TYPE, CAPACITY_TYPE, ZONE = (
    "node.kubernetes.io/instance-type",
    "karpenter.sh/capacity-type",
    "topology.kubernetes.io/zone",
)
CORES = "karpenter.kwok.sh/instance-cpu"
FUSE, NIC = "example.com/fuse", "example.com/nic"
ZONES = ("zone-a", "zone-b")
# Each type's prices and cores. No pool launches the last, but Karpenter looks for conflicts there too.
CATALOGUE = {
    "G": ({"spot": 4, "on-demand": 10}, "64"),
    "H": ({"spot": 20, "on-demand": 20}, "32"),
    "K": ({"spot": 1, "on-demand": 2}, "16"),
    "unused": ({"spot": 1, "on-demand": 2}, "8"),
}


def pool(name, types, **labels):
    declared = [
        {"name": n, "prices": CATALOGUE[n][0], "labels": {CORES: CATALOGUE[n][1]}, "zones": list(ZONES)} for n in types
    ]
    autoscale = {
        "provider": "karpenter",
        "max_nodes": 2,
        "node": {"nvidia.com/gpu": 4, "cpu": 16, "memory": "64Gi"},
        "node_class": "default",
        "instance_types": declared,
    }
    return {"name": name, "labels": labels, "autoscale": autoscale}


def inventory(overlays):
    return {"gpufleet_pools": [pool("one", "GH", tier="1"), pool("two", "HK")], "gpufleet_node_overlays": overlays}


def on_g(name, weight, change=None, only=None, types="G", **capacity):
    priced = {"price_adjustment" if change[0] in "+-" else "price": change} if change else {}
    requirements = {TYPE: list(types), **({CAPACITY_TYPE: only} if only else {})}
    sizes = {f"example.com/{resource}": amount for resource, amount in capacity.items()}
    return {"name": name, "pools": ["one"], "weight": weight, "requirements": requirements, "capacity": sizes, **priced}


class Row(NamedTuple):
    title: str
    overlays: list
    # Of type G: spot, then on-demand.
    prices: tuple = ("4", "10")
    capacity: tuple = ()
    dropped: list = []  # noqa: RUF012


TABLE = [
    Row("nothing stacks", [on_g("a", 20, "-10%"), on_g("b", 10, "+2")], ("3.6", "9")),
    Row("per offering", [on_g("a", 20, "1.5", "spot"), on_g("b", 10, "+50%")], ("1.5", "15")),
    Row("equal values conflict", [on_g("a", 5, "6"), on_g("b", 5, "6")], ("6", "6"), dropped=["a"]),
    Row("dropped whole", [on_g("a", 5, "-1", types="GH", fuse=1), on_g("b", 5, "+1")], ("5", "11"), dropped=["a"]),
    Row("floor at zero", [on_g("a", 5, "-5", "spot"), on_g("b", 5, "+5", "on-demand")], ("0", "15")),
    Row("beneath a winner", [on_g("c", 9, "2"), on_g("a", 5, "+1"), on_g("b", 5, "+3")], ("2", "2"), dropped=["a"]),
    Row("per resource", [on_g("a", 20, fuse=1), on_g("b", 10, fuse=4, nic=2)], capacity=((FUSE, "1"), (NIC, "2"))),
    Row(
        "capacity is per type",
        [on_g("a", 5, only="spot", fuse=1), on_g("b", 5, only="on-demand", fuse=2)],
        capacity=((FUSE, "2"),),
        dropped=["a"],
    ),
    Row(
        "only the last is remembered",
        [on_g("a", 5, fuse=1), on_g("b", 5, nic=1), on_g("c", 5, fuse=3)],
        capacity=((FUSE, "3"), (NIC, "1")),
    ),
]


def random_overlays(random):
    def requirement():
        key, values = random.choice(
            [
                (TYPE, list(CATALOGUE)),
                (CAPACITY_TYPE, ["spot", "on-demand"]),
                (ZONE, [*ZONES, "zone-c"]),
                (CORES, ["16", "32", "64"]),
                ("tier", ["0", "1", "2"]),
            ]
        )
        operators = ["In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist"]
        operator = random.choice(operators + ["Gt", "Gte", "Lt", "Lte"] * values[0].isdigit())
        size = {"In": random.randint(1, 2), "NotIn": 1, "Exists": 0, "DoesNotExist": 0}.get(operator, 1)
        return {"key": key, "operator": operator, **({"values": random.sample(values, size)} if size else {})}

    def overlay(name):
        price = random.choice([{"price": "2.5"}, {"price_adjustment": "-10%"}, {}, {}])
        capacity = dict.fromkeys(random.sample([FUSE, NIC], random.choice([0, 0, 1] if price else [1, 1, 2])), 1)
        return {
            "name": name,
            "pools": random.choice([["one"], ["two"], ["one", "two"]]),
            "weight": random.choice([None, 5, 5, 5, 9]),
            "requirements": [requirement() for _ in range(random.randint(0, 2))],
            "capacity": capacity,
            **price,
        }

    return [overlay(name) for name in random.sample("abcdefg", random.randint(3, 7))]
