"""Whatever a user of the last release could name still exists, and means the same. Additions are allowed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support import released
from tools.driver.ansible import ROOT, environment

COLLECTION = "gpufleet.kueue"
PRIVATE_MODULES = {"helm_files", "plan_in_place"}
# Leaving it out still means every stage, which needs no list.
NEW_DEFAULTS = {"plan.stages": None}
# The changelog has the upgrade step for each of these.
NEW_DEFAULTS |= {"gpufleet_capacity": "working", "gpufleet_when_short": "scale", "gpufleet_placement": "nodes"}
NEW_DEFAULTS |= {
    f"gpufleet_{name}": True for name in ("fair_sharing", "label_new_nodes", "protect_running", "strict_isolation")
}


def output_of(tree, program, *arguments):
    command, env = [Path(sys.executable).with_name(program), *arguments], environment(**released.environment_of(tree))
    done = subprocess.run(command, cwd=tree, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def variables_in(schema, place="", required=False):
    """Yield each place at which a value can stand, with what is accepted there."""
    types = schema.get("type", [])
    accepted = {
        "types": [types] if isinstance(types, str) else types,
        # The schema takes any spelling of a choice, so it lists them as examples.
        "choices": schema.get("examples"),
        "default": schema.get("default"),
        "required": required,
    }
    yield place, accepted
    for form in (schema, *schema.get("anyOf", [])):
        for name, field in form.get("properties", {}).items():
            yield from variables_in(field, f"{place}.{name}".lstrip("."), name in form.get("required", []))
        for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
            if isinstance(form.get(keyword), dict):
                yield from variables_in(form[keyword], place + suffix)


def options_in(options, place):
    for name, option in options.items():
        if not name.startswith("_"):
            kind = f"{option.get('type', 'str')} {option.get('elements', '')}".strip()
            yield f"{place}.{name}", {**option, "types": [kind]}
            yield from options_in(option.get("suboptions", {}), f"{place}.{name}")


def returns_in(values, place):
    for name, value in values.items():
        yield f"{place}.{name}", {"types": [value["type"]]}
        yield from returns_in(value.get("contains", {}), f"{place}.{name}")


def interface_of(tree):
    names = {path.stem for path in tree.glob("plugins/modules/[!_]*.py")} - PRIVATE_MODULES
    documented = json.loads(output_of(tree, "ansible-doc", "--json", *(f"{COLLECTION}.{name}" for name in names)))
    modules = {name: documented[f"{COLLECTION}.{name}"] for name in names}
    # Otherwise a tree could be compared with itself.
    assert {Path(module["doc"]["filename"]).resolve().parents[2] for module in modules.values()} == {tree.resolve()}

    groups = yaml.safe_load((tree / "meta/runtime.yml").read_text())["action_groups"]
    listed = output_of(tree, "ansible-playbook", "site.yml", "--inventory", "inventories/minimal", "--list-tags")
    plain = {
        "modules": names,
        "action groups": [f"{group}: {name}" for group in groups for name in set(groups[group]) - PRIVATE_MODULES],
        "roles": [path.parents[1].name for path in tree.glob("roles/*/tasks/main.yml")],
        "tags": re.findall(r"\w+", " ".join(re.findall(r"TASK TAGS: \[(.*)\]", listed))),
        "playbooks": [path.stem for path in tree.glob("playbooks/[!_]*.yml")],
        "playbooks for AWX": [path.name for path in tree.glob("*.yml") if "import_playbook" in path.read_text()],
    }
    return {
        **{part: {name: {} for name in found} for part, found in plain.items()},
        "variables": dict(variables_in(json.loads((tree / "meta/variables.schema.json").read_text()))),
        "options": dict(item for name in names for item in options_in(modules[name]["doc"]["options"], name)),
        "return keys": dict(item for name in names for item in returns_in(modules[name]["return"] or {}, name)),
    }


def breaks(old, new):
    for place in sorted(old.keys() - new.keys()):
        yield f"{place} is gone"
    for place in sorted(new.keys() - old.keys()):
        parent = place.rpartition(".")[0]
        is_used = parent in old or any(other.startswith(f"{parent}.") for other in old)
        if new[place].get("required") and is_used:
            yield f"{place} is new and required"
    for place in sorted(old.keys() & new.keys()):
        was, now = old[place], new[place]
        for field in ("types", "aliases"):
            if lost := set(was.get(field, [])) - set(now.get(field, [])):
                yield f"{place} lost the {field} {sorted(lost)}"
        if now.get("required") and not was.get("required"):
            yield f"{place} became required"
        if now.get("choices") and not (was.get("choices") and set(was["choices"]) <= set(now["choices"])):
            yield f"{place} narrowed its choices from {was.get('choices') or 'any'} to {now['choices']}"
        if now.get("default") != NEW_DEFAULTS.get(place, was.get("default")):
            yield f"{place} changed its default from {was.get('default')} to {now.get('default')}"


@pytest.fixture(scope="module")
def interfaces(tmp_path_factory):
    return interface_of(released.export(tmp_path_factory.mktemp("released"))), interface_of(ROOT)


@pytest.mark.parametrize(
    ("part", "sample"),
    [
        ("variables", "gpufleet_pools[].autoscale.exostellar.xcompute.version"),
        ("modules", "plan"),
        ("options", "cluster_queue.kubeconfig"),
        ("return keys", "plan.drift"),
        ("action groups", "kueue_objects: cohort"),
        ("roles", "node_pools"),
        ("tags", "admission"),
        ("playbooks", "uninstall"),
        ("playbooks for AWX", "drift.yml"),
    ],
)
def test_the_checkout_keeps_what_was_released(interfaces, part, sample):
    old, new = (interface[part] for interface in interfaces)
    assert sample in old
    found = list(breaks(old, new))
    assert not found, "\n".join(found)
