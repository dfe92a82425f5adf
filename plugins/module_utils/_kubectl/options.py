"""The command line of `kubectl gpufleet`."""

from __future__ import annotations

from argparse import SUPPRESS, ArgumentParser, Namespace

COMMANDS = {
    "queue": "List the jobs that run and wait",
    "why": "Say why a job waits, or with -f what would become of one",
    "quota": "Show what the team has, uses and may borrow",
    "usage": "Show the team's GPU-hours and its budget",
}
FORMATS = ("json", "yaml", "wide")
WITH_VALUES = ("--kubeconfig", "--context", "-n", "--namespace", "-o", "--output", "-f", "--filename")
SWITCHES = ("-A", "--all-namespaces", "-w", "--watch", "--help")


def parse(arguments: list[str]) -> Namespace:
    # As with kubectl, an option may stand before or after the command.
    shared = ArgumentParser(add_help=False, argument_default=SUPPRESS)
    shared.add_argument("--kubeconfig", metavar="PATH", help="the kubeconfig file to use")
    shared.add_argument("--context", metavar="NAME", help="the context in it")
    shared.add_argument("-n", "--namespace", metavar="NAME", help="the namespace, by default that of the context")
    shared.add_argument("-A", "--all-namespaces", action="store_true", help="all namespaces that you may see")
    shared.add_argument("-o", "--output", choices=FORMATS, help="the format")
    shared.add_argument("-w", "--watch", action="store_true", help="go on, and print what changes")
    parser = ArgumentParser("kubectl gpufleet", description="Your team's GPU jobs and quota.", parents=[shared])
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    parsers = {name: commands.add_parser(name, help=text, parents=[shared]) for name, text in COMMANDS.items()}
    subject = parsers["why"].add_mutually_exclusive_group()
    subject.add_argument(
        "job", nargs="?", metavar="JOB", help="a job of any kind, or its pod; by default all that wait"
    )
    subject.add_argument("-f", "--filename", metavar="FILE", help="a manifest, or - for the standard input")
    unset = ("kubeconfig", "context", "namespace", "all_namespaces", "output", "watch", "job", "filename")
    return parser.parse_args(arguments, Namespace(**dict.fromkeys(unset)))
