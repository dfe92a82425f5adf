"""The variables and the nodes of the cluster to replay on."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tools.driver.ansible import environment
from tools.sandbox import fleet
from tools.sandbox.api import Object

from .model import ReplayError

MAX_NODES = 500
MAX_NODES_BYTES = 16 * 2**20
_PRODUCT = "NVIDIA-H100-80GB-HBM3"
DEFAULT_VARIABLES: Object = {
    "gpufleet_pools": [{"name": "h100", "selector": {"nvidia.com/gpu.product": _PRODUCT}}],
    "gpufleet_teams": ["a", "b", "c", "d"],
}
# These lead to the real cluster, or say where its programs come from. The sandbox has its own.
_NOT_REPLAYED = re.compile(
    r"ansible_.*|gpufleet_(kubeconfig|context|require_plan|plan_file|workers|wait.*|kueue_(?!config$).*|kai_.*)"
)


def read_variables(inventory: Path, host: str | None) -> Object:
    """Only one host's variables are taken, so that site.yml never sees the inventory's own clusters."""
    if not inventory.exists():
        raise ReplayError(f"The inventory {inventory} does not exist.")
    result = subprocess.run(
        [Path(sys.executable).with_name("ansible-inventory"), "--inventory", inventory, "--list"],
        env=environment(ANSIBLE_INVENTORY_UNPARSED_FAILED="true"),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise ReplayError(f"Ansible cannot read {inventory}:\n{result.stderr}")
    listing = json.loads(result.stdout)
    hosts = sorted(_members(listing, "gpu_clusters"))
    if host is None and len(hosts) == 1:
        host = hosts[0]
    if host not in hosts:
        raise ReplayError(f"Choose a host of gpu_clusters with --host. {inventory} has: {', '.join(hosts) or 'none'}.")
    variables = listing["_meta"]["hostvars"].get(host, {})
    return {name: value for name, value in variables.items() if not _NOT_REPLAYED.fullmatch(name)}


def declared_pools(variables: Object) -> list[Object]:
    pools = variables.get("gpufleet_pools")
    return [pool for pool in pools if isinstance(pool, dict)] if isinstance(pools, list) else []


def first_pool(variables: Object) -> str:
    for pool in declared_pools(variables):
        return str(pool.get("name"))
    raise ReplayError("The inventory declares no pool. Name a discovered one with --pool, such as amd-mi300x.")


def read_nodes(given: str) -> list[Object]:
    """From `8x8`, which is 8 nodes of 8 GPUs, or from a file of `kubectl get nodes -o yaml`."""
    if shape := re.fullmatch(r"([1-9]\d{0,8})x([1-9]\d?)", given):
        count, gpus = map(int, shape.groups())
        _check_count(count)
        labels, resources = fleet.nvidia_labels(_PRODUCT, gpus), {"nvidia.com/gpu": gpus}
        nodes = [fleet.node(f"gpu-{n}", labels, resources, cpu=192, memory="2048Gi") for n in range(count)]
        # KAI's own pods need somewhere to run.
        return [*nodes, fleet.node("cpu-0")]
    try:
        if Path(given).stat().st_size > MAX_NODES_BYTES:
            raise ReplayError(f"{given} is larger than the limit of {MAX_NODES_BYTES // 2**20} MiB.")
        items = yaml.load(Path(given).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))["items"]
        _check_count(len(items))
        return [_as_new(node) for node in items]
    except (OSError, yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        raise ReplayError(
            f"--nodes takes a shape such as 8x8, or a file from `kubectl get nodes -o yaml`. {given}: {error!r}"
        ) from None


def _members(listing: Object, name: str) -> set[str]:
    group = listing.get(name, {})
    return set(group.get("hosts", [])).union(*(_members(listing, child) for child in group.get("children", [])))


def _check_count(count: int) -> None:
    if count > MAX_NODES:
        raise ReplayError(f"{count:,} nodes are more than the limit of {MAX_NODES}.")


def _as_new(node: Object) -> Object:
    """Without its addresses, and without the labels and taints of an earlier run of site.yml."""
    labels = {key: value for key, value in node["metadata"].get("labels", {}).items() if key != "gpufleet/pool"}
    taints = [taint for taint in node.get("spec", {}).get("taints", []) if taint["key"] != "gpufleet/pool"]
    made = fleet.node(node["metadata"]["name"], labels, taints=taints)
    made["status"] |= {field: node["status"][field] for field in ("capacity", "allocatable")}
    return made
