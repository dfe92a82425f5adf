"""Simulations without Ansible."""

import json

from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.packing import unpack
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.inquiry import simulate

HEADER = "submitted,duration,gpus,team"


def simulated(folder, history, **variables):
    """Return the JSON, with the text and the page. `history` is the file's content, or rows under HEADER."""
    if isinstance(history, list):
        history = "\n".join([HEADER, *(",".join(map(str, row)) for row in history)])
    (path := folder / "jobs.csv").write_bytes(history.encode() if isinstance(history, str) else history)
    given = {"teams": ["a", "b"], "simulate_nodes": {"h100": "2x8"}, "now": "2027-01-01T00:00Z", **variables}
    given |= {"simulate_history": str(path), "simulate_dest": str(folder)}
    result = simulate({f"gpufleet_{key}": value for key, value in given.items()}, "lab", None, Problems(), print)
    texts = unpack(result["_files"])["texts"]
    return {**json.loads(texts["json"]), "text": "\n".join(result["lines"]), "page": texts["html"]}


def times(result):
    return [(job["first_started"], job["ended"]) for job in result["jobs"]]
