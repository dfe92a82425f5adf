"""Start and stop a local Kubernetes control plane for trying and testing the collection."""

import argparse
import sys
from pathlib import Path

from . import fleet, programs
from .box import Sandbox
from .errors import SandboxError
from .isolation import run_isolated
from .operator_programs import OPERATORS, trainer_crds
from .settings import KUBERNETES_VERSION, KUEUE_VERSION, OLDEST_KUBERNETES, Layout, write_json

FLEETS = {"mixed": fleet.mixed(), "cpu": fleet.cpu_only(), "none": []}


def prepare(args: argparse.Namespace) -> None:
    for name in ("etcd", "kube-apiserver", "kubectl", "helm", "helm4"):
        programs.binary(name, args.kubernetes)
    programs.kueue_binary(args.kueue_version)
    programs.terse_manifest(args.kueue_version)
    for operator in OPERATORS.values():
        if args.neighbours or not operator.needs_isolation:
            operator.binary()
            operator.manifest()
    if args.neighbours:
        trainer_crds()
        programs.karpenter_binary()
        programs.karpenter_crds()
        programs.kai_binary("operator")
        programs.kai_chart()
        programs.binary("kube-apiserver", OLDEST_KUBERNETES)
        programs.binary("kubectl", OLDEST_KUBERNETES)


def isolated(args: argparse.Namespace) -> None:
    run_isolated(args.command)


def up(args: argparse.Namespace) -> None:
    release = programs.kueue_release(args.kueue_version)
    box = Sandbox(
        args.dir,
        args.kubernetes,
        operators=args.operator,
        kueue_version=args.kueue_version,
        visibility=args.visibility,
        karpenter=args.karpenter,
        kai=args.kai,
    ).start(detach=True)
    try:
        box.add_nodes(FLEETS[args.fleet])
    except BaseException:
        box.stop()
        raise
    summary = {
        "kubeconfig": str(box.kubeconfig),
        "manifest": str(release.manifest),
        "kubectl": str(programs.binary("kubectl", args.kubernetes)),
        "server": box.server,
    }
    if args.kai:
        summary["kai_chart"] = str(programs.kai_chart())
    write_json(Layout(box.directory).summary, summary)
    for key, value in summary.items():
        print(f"{key}: {value}")


def down(args: argparse.Namespace) -> None:
    Sandbox(args.dir).stop()


def status(args: argparse.Namespace) -> None:
    box = Sandbox.attach(args.dir)
    state = box.status()
    print(f"Kubernetes {box.settings.kubernetes} at {box.server}")
    print(f"kubeconfig: {box.kubeconfig}")
    print(f"Kueue: {'ready' if state['kueue_ready'] else 'not ready'}, started {state['kueue_starts']} times")
    print("processes:", ", ".join(f"{name} {pid}" for name, pid in state["pids"].items()))


def main() -> int:
    folder = argparse.ArgumentParser(add_help=False)
    folder.add_argument("--dir", type=Path, default=Path(".sandbox"), help="default: %(default)s")
    versions = argparse.ArgumentParser(add_help=False)
    versions.add_argument("--kubernetes", default=KUBERNETES_VERSION, metavar="VERSION", help="default: %(default)s")
    versions.add_argument("--kueue-version", default=KUEUE_VERSION, metavar="VERSION", help="default: %(default)s")

    parser = argparse.ArgumentParser(prog="python -m tools.sandbox", description=__doc__)
    commands = parser.add_subparsers(required=True)
    install = commands.add_parser("prepare", parents=[versions], help="install the programs")
    install.add_argument("--neighbours", action="store_true", help="also compile Karpenter and KAI")
    install.set_defaults(run=prepare)
    isolate = commands.add_parser("isolated", help="run a command in a network namespace that has only loopback")
    isolate.add_argument("command", nargs="+", help="the command and its arguments, after --")
    isolate.set_defaults(run=isolated)
    start = commands.add_parser("up", parents=[folder, versions], help="start an empty cluster and leave it running")
    start.add_argument("--fleet", choices=FLEETS, default="mixed", help="the nodes to add; default: %(default)s")
    start.add_argument("--operator", action="append", default=[], choices=OPERATORS, help="run this operator of jobs")
    start.add_argument("--visibility", action="store_true", help="let Kueue serve its visibility API")
    start.add_argument("--karpenter", action="store_true", help="run Karpenter; only inside `isolated`")
    start.add_argument("--kai", action="store_true", help="run KAI once its chart is installed; only inside `isolated`")
    start.set_defaults(run=up)
    commands.add_parser("down", parents=[folder], help="stop it, if it runs").set_defaults(run=down)
    commands.add_parser("status", parents=[folder], help="show it; fails if it does not run").set_defaults(run=status)

    args = parser.parse_args()
    try:
        args.run(args)
    except (SandboxError, TimeoutError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
