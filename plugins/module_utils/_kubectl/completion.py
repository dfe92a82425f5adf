"""The program `kubectl_complete-gpufleet`, which kubectl asks when a shell completes `kubectl gpufleet`."""

from __future__ import annotations

import sys
from contextlib import suppress

from .._insight.report.wording import printable
from .._kube.failure import Failure
from .access import open_kubeconfig, read_views
from .options import COMMANDS, FORMATS, SWITCHES, WITH_VALUES, parse

# The last line tells the shell whether to offer file names too.
_FILES, _NO_FILES = ":0", ":4"


def main() -> int:
    *before, typed = sys.argv[1:] or [""]
    wants_file = before[-1:] in (["-f"], ["--filename"], ["--kubeconfig"])
    words = [] if wants_file else [word for word in _candidates(before, typed) if word.startswith(typed)]
    sys.stdout.write("".join(f"{word}\n" for word in (*words, _FILES if wants_file else _NO_FILES)))
    return 0


def _candidates(before: list[str], typed: str) -> list[str]:
    last = before[-1] if before else ""
    if last in ("-o", "--output"):
        return list(FORMATS)
    if typed.startswith("-"):
        return [*WITH_VALUES, *SWITCHES]
    if last not in WITH_VALUES and COMMANDS.keys().isdisjoint(before):
        return [f"{name}\t{text}" for name, text in COMMANDS.items()]
    wants_namespace = last in ("-n", "--namespace")
    if wants_namespace or ("why" in before and last not in WITH_VALUES):
        with suppress(Failure, SystemExit):
            given = before[:-1] if wants_namespace else before
            options = parse(given if COMMANDS.keys() & set(given) else [*given, "queue"])
            client, namespace = open_kubeconfig(options.kubeconfig, options.context)
            views = read_views(client, "" if wants_namespace else options.namespace or namespace)
            if wants_namespace:
                queues = (queue for view in views for queue in view.live.cluster.objects.of("LocalQueue"))
                return sorted({queue["metadata"]["namespace"] for queue in queues})
            (view,) = views
            names = (each.job.name for each in view.live.unfinished if each.ref.namespace == view.namespace)
            return sorted(set(printable(list(names))))
    return []
