"""`make replay`: compares the real Kueue with the real KAI on generated jobs. docs/kai.md has the method."""

import argparse
import sys
import tempfile
from statistics import fmean

from tools.sandbox import Sandbox, SandboxError, fleet, programs
from tools.sandbox.isolation import require_isolation, run_isolated

from .generator import generate
from .metrics import Figures, measure
from .model import Trace
from .player import Player
from .rig import Rig

_NODES, _SECONDS, _DRAIN = 8, 120, 50


def isolate() -> None:
    """KAI listens on every interface, so start again in a network that has only loopback."""
    try:
        require_isolation("KAI")
    except SandboxError:
        # Nothing can be downloaded in there.
        for name in ("etcd", "kube-apiserver", "kubectl", "helm"):
            programs.binary(name)
        programs.kueue_binary()
        programs.kueue_release()
        programs.kai_binary("operator")
        programs.kai_chart()
        run_isolated([sys.executable, "-m", "tools.replay", *sys.argv[1:]])


def replay(scheduler: str, seeds: list[int]) -> list[Figures]:
    with (
        tempfile.TemporaryDirectory(prefix="gpufleet-replay-") as folder,
        Sandbox(folder, kai=scheduler == "kai", lean=True) as box,
    ):
        # KAI's own pods need a node without GPUs.
        box.add_nodes([*(fleet.h100(f"h100-{number}") for number in range(_NODES)), fleet.node("cpu-0")])
        (rig := Rig(box)).apply(scheduler)
        traces = [Trace(tuple(generate(seed, 1, rig.pool, _SECONDS)), _SECONDS, _DRAIN) for seed in seeds]
        return [measure(Player(rig, trace).play(), rig.pool, _SECONDS) for trace in traces]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.replay", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], help="one trace for each")
    seeds = parser.parse_args().seeds
    isolate()
    for scheduler in ("kueue", "kai"):
        runs = replay(scheduler, seeds)
        print(f"{scheduler}:", ", ".join(f"{name} {fmean(run[name] for run in runs):.1f}" for name in runs[0]))


if __name__ == "__main__":
    main()
