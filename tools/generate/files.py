"""Each generated file and its text."""

import json
from pathlib import Path
from typing import Any

import yaml

from tools.generate.argument_specs import ENTRY_POINT, argument_specs, read_by
from tools.generate.changelog import changelog
from tools.generate.collection import ROLES, ROOT, read_yaml
from tools.generate.dashboard import dashboard
from tools.generate.json_schema import json_schema
from tools.generate.role_docs import defaults, readme
from tools.generate.sanity import ignore_list, supported_cores
from tools.generate.variables import described_variables

SCHEMA = ROOT / "meta/variables.schema.json"
DASHBOARD = ROOT / "roles/monitoring/files/dashboard.json"
_NOTICE = "Written by `make generated` from the definitions of the stages. Do not edit."
_ENTRY_POINT_TASKS = [{"name": "Run the role", "ansible.builtin.import_tasks": "main.yml"}]


def generated_files() -> dict[Path, str]:
    variables = described_variables()
    files = {SCHEMA: json.dumps({"$comment": _NOTICE, **json_schema(variables)}, indent=2) + "\n"}
    for role in ROLES:
        folder = ROOT / "roles" / role
        purpose = read_yaml(f"roles/{role}/meta/main.yml")["galaxy_info"]["description"]
        files[folder / "meta/argument_specs.yml"] = _yaml(argument_specs(role, purpose, variables))
        files[folder / f"tasks/{ENTRY_POINT}.yml"] = _yaml(_ENTRY_POINT_TASKS)
        read = read_by(role, variables)
        files[folder / "README.md"] = readme(role, read)
        files[folder / "defaults/main.yml"] = defaults(read)
    files[DASHBOARD] = json.dumps(dashboard(), indent=2) + "\n"
    files[ROOT / "CHANGELOG.md"] = changelog()
    return files | dict.fromkeys(
        (ROOT / f"tests/sanity/ignore-{core}.txt" for core in supported_cores()), ignore_list()
    )


class _LintedDumper(yaml.SafeDumper):
    """Indents lists and repeats no value by alias, as ansible-lint and readers expect."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(value: Any) -> str:
    return f"---\n# {_NOTICE}\n" + yaml.dump(value, Dumper=_LintedDumper, sort_keys=False, width=110)
