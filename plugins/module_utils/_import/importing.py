"""One import: read, mend, convert and check."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from .._inventory.problems import Problems
from .._inventory.wording import count, join_truncated
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.objects import Obj
from .._stages.registry import read_settings
from .advice import advise, choose_settings, keep_installed_kueue
from .cleaning import clean_objects
from .cluster import read_live, trial_plan
from .document import remarks, render, sections
from .entries import object_variables
from .files import read_files
from .findings import Findings
from .first_inventory import first_inventory
from .sorting import sort_documents

_NOUNS = {
    "gpufleet_cluster_queues": "ClusterQueue",
    "gpufleet_resource_flavors": "ResourceFlavor",
    "gpufleet_cohorts": "Cohort",
    "gpufleet_topologies": "Topology",
    "gpufleet_priority_classes": "WorkloadPriorityClass",
}


def import_inventory(sources: list[str], connect: Callable[[], Client], problems: Problems) -> Obj:
    """Import from files, or from the cluster if `sources` is empty. Raise one Failure that holds every error."""
    findings, client = Findings(problems), None if sources else connect()
    documents = read_live(client, findings) if client else read_files(sources, findings)
    sort_documents(documents, findings)
    objects = clean_objects(findings)
    entries = object_variables(objects, findings)
    problems.raise_errors()
    if entries or findings.settings:
        advise(objects, findings)
        choose_settings(findings)
    elif not client:
        raise Failure(
            "\n".join([f"{join_truncated(sources)} holds nothing of Kueue or Kaiwo to import.", *remarks(findings)])
        )
    elif entries := first_inventory(client, findings):
        keep_installed_kueue(findings)
    else:
        cause = (
            "The cluster has no queue to import, and no namespace uses GPUs. List your teams as docs/start.md shows."
        )
        raise Failure("\n".join([cause, *remarks(findings)]))
    variables = {**{name: value for name, (value, _) in findings.settings.items()}, **entries}
    read_settings(variables, problems)
    problems.raise_errors()
    if client and "gpufleet_kueue_install" in variables:
        trial_plan(client, variables, findings)

    counts = Counter({noun: len(entries.get(name, [])) for name, noun in _NOUNS.items()})
    counts["LocalQueue"] = sum(len(queue.get("namespaces", [])) for queue in entries.get("gpufleet_cluster_queues", []))
    counts.update({noun: len(entries[f"gpufleet_{noun}s"]) for noun in ("pool", "team") if findings.sources})
    found = ", ".join(count(number, noun) for noun, number in counts.items() if number) or "settings only"
    return {
        "content": render(entries, findings),
        "counts": dict(counts),
        **dict(zip(("mended", "not_carried", "notes"), sections(findings).values(), strict=True)),
        "summary": [f"Imported {found}.", *remarks(findings)],
    }
