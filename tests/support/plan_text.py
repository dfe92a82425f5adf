"""A plan as text: everything that it says, and every request and wait in its order."""

import json
import os
from dataclasses import asdict

from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import Wait, Writes
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.helm_call import HelmCall
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.writes import Apply, Delete, Patch
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import digest
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.overview import overview
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.summary import summary_lines
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.kai.services import AnnotateServices

from tools.driver.ansible import ROOT

# Their text runs to pages.
_BY_DIGEST = ("CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


def _json(value):
    return json.dumps(value, sort_keys=True)


def _write(write):
    if isinstance(write, Delete):
        return f"delete {write.path}"
    if isinstance(write, Patch):
        return (
            f"patch {write.path} {_json({key: value for key, value in vars(write).items() if value and key != 'path'})}"
        )
    verb, body = "apply" if isinstance(write, Apply) else "ensure", write.body
    return f"{verb} {write.path} {digest(body) if body['kind'] in _BY_DIGEST else _json(body)}"


def _step(step):
    if isinstance(step, Writes):
        return ["write", *(f"  {_write(write)}" for write in step.writes)]
    if isinstance(step, AnnotateServices):
        return ["write", f"  annotate the Services in {step.namespace} {_json(step.wanted)}"]
    if isinstance(step, HelmCall):
        return [f"helm {step.namespace}/{step.name} {step.chart.reference} {step.chart.version} {_json(step.values)}"]
    if not isinstance(step, Wait):
        return [type(step).__name__]
    given = asdict(step)
    subject = [given[key] for key in ("names", "vacating", "fates", "disruptions", "known", "answer") if given.get(key)]
    return [f"wait for {step.what} {_json(subject)}"]


def steps_lines(stage):
    return [
        *(f"  * {change.action} {change.ref}" for change in stage.changes),
        *(f"  {line}" for step in stage.ordered for line in _step(step)),
    ]


def plan_text(plan, stages, warnings):
    lines = [
        *summary_lines(plan, overview(plan, stages)),
        "",
        *(f"Warning: {warning}" for warning in sorted(set(warnings))),
    ]
    for name, stage in stages.items():
        lines += [f"Stage {name}", *steps_lines(stage)]
    return "\n".join(lines) + "\n"


def assert_golden(name, text):
    path = ROOT / f"tests/data/golden/{name}.txt"
    if os.environ.get("GPUFLEET_WRITE_GOLDEN"):
        path.write_text(text)
    assert text == path.read_text()
