"""Each generated file and its text."""

import json
from pathlib import Path
from typing import Any

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGE_NAMES

from tests.generate.argument_specs import ENTRY_POINT, argument_specs
from tests.generate.json_schema import json_schema
from tests.generate.variables import described_variables

ROOT = Path(__file__).resolve().parents[2]
SCHEMA = ROOT / "meta/variables.schema.json"
_NOTICE = "Written by `make generated` from plugins/module_utils/_validate. Do not edit."
_ENTRY_POINT_TASKS = [{"name": "Run the role", "ansible.builtin.import_tasks": "main.yml"}]


def generated_files() -> dict[Path, str]:
    variables = described_variables()
    files = {SCHEMA: json.dumps({"$comment": _NOTICE, **json_schema(variables)}, indent=2) + "\n"}
    for role in STAGE_NAMES:
        folder = ROOT / "roles" / role
        purpose = yaml.safe_load((folder / "meta/main.yml").read_text())["galaxy_info"]["description"]
        files[folder / "meta/argument_specs.yml"] = _yaml(argument_specs(role, purpose, variables))
        files[folder / f"tasks/{ENTRY_POINT}.yml"] = _yaml(_ENTRY_POINT_TASKS)
    return files


class _LintedDumper(yaml.SafeDumper):
    """Indents lists and repeats no value by alias, as ansible-lint and readers expect."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(value: Any) -> str:
    return f"---\n# {_NOTICE}\n" + yaml.dump(value, Dumper=_LintedDumper, sort_keys=False, width=110)
