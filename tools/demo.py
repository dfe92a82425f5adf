"""`make demo`: a mixed fleet in the sandbox, site.yml, three jobs with three fates, and a fair split."""

import json
import os
import subprocess
import sys
import tempfile

from tools.driver.ansible import ROOT, environment
from tools.driver.cluster import Cluster, held_gpus
from tools.driver.jobs import GPU, job
from tools.driver.plugin import run_plugin
from tools.sandbox import ApiError, Sandbox, fleet, wait_for

H100 = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}


def say(text: str) -> None:
    print(f"\n==> {text}", flush=True)


def submit_jobs(cluster: Cluster) -> None:
    say("vision is owed 8 of the 16 H100s and may borrow 8 more. It submits three jobs.")
    first = cluster.submit(job("train", "vision-dev", "vision", {GPU: 8}, pods=2, selector=H100))
    nodes = cluster.wait_running(first)
    print(f"\nADMITTED  train, 16 H100s: in the pool {cluster.flavor(first)}, running on {' and '.join(nodes)}")

    second = cluster.submit(job("tune", "vision-dev", "vision", {GPU: 4}, selector=H100))
    cluster.wait_pending(second)
    print("\nWAITING   tune, 4 H100s. The plugin for kubectl says why:")
    for command in (["queue"], ["why", "tune"]):
        asked = run_plugin(cluster.box.kubeconfig, *command, "-n", "vision-dev")
        if asked.returncode:
            sys.exit(asked.stderr)
        print(f"\n$ kubectl gpufleet {' '.join(command)}\n{asked.stdout}", end="")

    try:
        cluster.submit(job("huge", "vision-dev", "vision", {GPU: 8}, pods=3, selector=H100))
    except ApiError as refusal:
        print(f"\nREFUSED   huge, 24 H100s: {refusal.message.partition('denied request: ')[2]}")
    else:
        sys.exit("The job of 24 H100s should have been refused.")


def wait_for_split(cluster: Cluster, expected: dict[str, int]) -> None:
    wait_for(f"the split {expected}", lambda: held_gpus(cluster) == expected, 120)


def share_fairly(cluster: Cluster) -> None:
    cluster.clear_jobs()
    say("vision is idle now. research is owed 3 H100s and speech 5, and each submits 16 jobs of one H100.")
    for team, expected in (("research", {"research": 16}), ("speech", {"research": 3 + 4, "speech": 5 + 4})):
        for number in range(16):
            cluster.submit(job(f"sweep-{number}", team, team, {GPU: 1}, selector=H100))
        wait_for_split(cluster, expected)
        held = ", ".join(f"{name} holds {gpus}" for name, gpus in held_gpus(cluster).items())
        print(f"\nRUNNING   after {team} has submitted: {held}")
    print("\nEach has its own quota and half of vision's 8, although research came first.")


def main() -> None:
    say("Starting a real control plane with 16 H100s, 8 A100s, 8 MI300Xs and two CPU nodes")
    with (
        tempfile.TemporaryDirectory(prefix="gpufleet-demo-") as folder,
        Sandbox(folder, visibility=Sandbox.visibility_works()) as box,
    ):
        box.add_nodes(fleet.mixed())
        cluster = Cluster(box)
        say("ansible-playbook site.yml -i inventories/teams")
        command = ["ansible-playbook", "site.yml", "-i", "inventories/teams", "-e", json.dumps(cluster.base)]
        colour = {"ANSIBLE_NOCOLOR": int(not os.isatty(1))}
        subprocess.run(command, cwd=ROOT, env=environment(**colour), stdin=subprocess.DEVNULL, check=True)
        submit_jobs(cluster)
        share_fairly(cluster)
    say("The sandbox has stopped. For one that stays up, see docs/sandbox.md.")


if __name__ == "__main__":
    main()
