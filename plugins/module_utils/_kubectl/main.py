"""The program `kubectl-gpufleet`, which kubectl runs for `kubectl gpufleet`."""

from __future__ import annotations

import gc
import json
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from .._insight.report.wording import printable
from .._inventory.kubernetes_fields import bad_dns_label
from .._kube import yaml_text
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.objects import Obj, dig
from .access import open_kubeconfig, read_views
from .answers import Answer
from .jobs import queue, why
from .options import parse
from .preview import preview
from .shares import quota, usage

_WATCH_SECONDS = 3


def main() -> int:
    # End as other programs do, without a traceback, on Ctrl-C or when `head` has seen enough.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    options = parse(sys.argv[1:])
    # One answer builds many small objects and no garbage worth the search.
    gc.disable()
    try:
        client, of_context = open_kubeconfig(options.kubeconfig, options.context)
        namespace = options.namespace or of_context
        if cause := bad_dns_label(namespace):
            raise Failure(f"The namespace '{namespace}' {cause}")
        documents = _documents(options.filename) if options.filename else []
        shown = None
        while True:
            found = _answer(client, options, namespace, documents)
            _show(found, shown, options.output)
            if not options.watch:
                return int(found.is_refusal)
            shown = found
            gc.collect()
            time.sleep(_WATCH_SECONDS)
    except Failure as failure:
        _write(sys.stderr, f"error: {str(failure).removeprefix('Nothing was changed. ')}".split("\n"))
        return 1


def _answer(client: Client, options: Namespace, namespace: str, documents: list[Obj]) -> Answer:
    if options.filename:
        return preview(client, documents, namespace)
    views = read_views(client, "" if options.all_namespaces else namespace)
    if options.command == "queue":
        return queue(client, views, bool(options.all_namespaces), options.output == "wide")
    if options.command == "why":
        return why(client, views, options.job or "")
    return quota(views) if options.command == "quota" else usage(client, views)


def _documents(name: str) -> list[Obj]:
    try:
        documents = yaml_text.load_documents(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
    except (OSError, ValueError) as error:
        raise Failure(f"{name}: {getattr(error, 'strerror', None) or error}") from error
    return [obj for each in documents for obj in dig(each, "items") or [each] if isinstance(obj, dict)]


def _show(found: Answer, shown: Answer | None, output: str | None) -> None:
    """Under --watch, print what has changed: the rows of a list of jobs, and else the whole answer."""
    if shown and (found.states or _ageless(found.data)) == (shown.states or _ageless(shown.data)):
        return
    if output == "json":
        _write(sys.stdout, json.dumps(found.data, indent=2).split("\n"))
    elif output == "yaml":
        _write(sys.stdout, [*["---"] * bool(shown), *yaml_text.dump(found.data).splitlines()])
    elif shown and found.states:
        known = set(map(repr, shown.states))
        _write(
            sys.stdout,
            (line for line, state in zip(found.lines, found.states, strict=False) if repr(state) not in known),
        )
        present = {(job["namespace"], job["name"]) for job in found.data["jobs"]}
        left = (job for job in shown.data["jobs"] if (job["namespace"], job["name"]) not in present)
        _write(sys.stdout, (f"{job['name']} has ended, or was deleted" for job in left))
    else:
        _write(sys.stdout, found.lines)
    _write(sys.stderr, (note for note in found.notes if not (shown and note in shown.notes)))


def _ageless(data: Obj) -> Obj:
    return {**data, "jobs": [{**job, "age": None, "eviction": None} for job in data.get("jobs", ())]}


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    stream.write("".join(f"{printable(line)}\n" for line in lines))
    stream.flush()


if __name__ == "__main__":
    raise SystemExit(main())
