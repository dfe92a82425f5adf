"""A plan as text: everything that it says, and every request and wait in its order."""

import json

from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import digest
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.summary import summary_lines

# Their text runs to pages.
_BY_DIGEST = ("CustomResourceDefinition", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


def _json(value):
    return json.dumps(value, sort_keys=True)


def _write(write):
    if body := write.get("body"):
        return f"{write['op']} {write['path']} {digest(body) if body['kind'] in _BY_DIGEST else _json(body)}"
    if write["op"] == "delete":
        return f"delete {write['path']}"
    if write["op"] == "mark":
        return f"patch {write['path']} {_json({k: v for k, v in write.items() if k not in ('op', 'path')})}"
    return f"annotate the Services in {write['namespace']} {_json(write['wanted'])}"


def _step(step):
    if "writes" in step:
        return ["write", *(f"  {_write(write)}" for write in step["writes"])]
    if "helm" in step:
        return [f"helm {_json({key: value for key, value in step['helm'].items() if key != 'binary_path'})}"]
    if "task" in step:
        return [step["task"]]
    arguments = step["arguments"]
    subject = [
        arguments[key] for key in ("names", "vacating", "fates", "threats", "known", "answer") if arguments.get(key)
    ]
    return [f"wait for {step['what']} {_json(subject)}"]


def steps_lines(stage):
    return [
        *(f"  * {change.action} {change.ref}" for change in stage.changes),
        *(f"  {line}" for step in stage.steps for line in _step(step)),
    ]


def plan_text(plan, stages, warnings):
    lines = [*summary_lines(plan), "", *(f"Warning: {warning}" for warning in sorted(set(warnings)))]
    for name, stage in stages.items():
        lines += [f"Stage {name}", *steps_lines(stage)]
    return "\n".join(lines) + "\n"
