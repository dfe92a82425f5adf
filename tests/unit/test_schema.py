"""The JSON Schema accepts whatever a run accepts, and flags what a run refuses as far as a schema can."""

import json
import random
import re
from contextlib import suppress
from functools import cache

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.action.inventory_import import _FIELDS as IMPORT_FIELDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle import options as idle
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.inquiry import fleet_report
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.usage.options import FIELDS as USAGE_FIELDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.fields import Record
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.playbook_variables import (
    SIMULATION_FIELDS,
    ReadElsewhere,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.shape import Keys
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import VARIABLES, read_settings
from ansible_collections.gpufleet.kueue.plugins.modules.team_kubeconfig import READERS as TOKEN_FIELDS
from jsonschema import Draft7Validator

from tests.support.schema import SCHEMA, flagged
from tools.driver.ansible import ROOT

GROUP_VARS = sorted((ROOT / "inventories").glob("*/group_vars/*.yml"))
VAULTED = "$ANSIBLE_VAULT;1.1;AES256\n62313365396662343061393464336163\n"

# Each of these is tried in every place of every variable.
PROBES = [
    *("a", "a-1", "a.b", "A_b", "-a", " a ", "\ufeffa\r\n", "a b", "a, b,", "a/b", "a/b/c", "a:b", "é", "", " ", "2x8"),
    *(
        "a" * 63,
        "a" * 64,
        "a" * 254,
        "example.com/gpu",
        "a=b,!c",
        "a in (b, c)",
        "a=$",
        "a != b , c",
        "a=",
        "a notin(b)",
        "https://example.com",
    ),
    *(True, False, None, "Yes", "OFF", "0", "1", 0, 1, 8, 8.0, 0.5, -1, 2**31, 10**7, "8", " 8.0", "-1", "1e3"),
    *("500m", "16Gi", "16 Gi", "16GB", "25%", "25 %", "+10%", "-10%", "101%", "8h", "1h30m", "v0.19.2", "0.19"),
    *("SHA256:" + "aB" * 32, "ab" * 31, "[a, b]", "- a", "{a: 1}", "name: a", "[a"),
    *("external", "Never", "@daily", "0 9 * * 1-5", "/a", "m5:0", "c5.large", "xspot-3.2.2", "subnet-0a", "sg-0a"),
    *("2027-01-10T09:00Z", "2027-01-10 10:00:30+01:00", "2027-01-10T09:00", "2027-01-10"),
    *([], [None], ["a"], [8], [["a"]], {}, {"a": "b"}, {"a": 1}, {"a": None}, {"A B": "b"}, {"name": "a"}),
]

# Refusals that take more than a pattern or a range.
BEYOND_A_SCHEMA = re.compile(
    "|".join(
        (
            "would be one name",
            "does not divide an hour",
            r"means [\d,.e+-]+ (bytes|cores)",
            "comes only in whole units",
            "In and NotIn need values",
            "has no sign",
            "less than the 64Mi",
            "is taken by",
            "min_values is more than",
            r"'\d{10}' is not a number of nodes",
            r"number or date 8\.0",  # JSON does not tell it from 8
            "or false to exclude no node",
            "must be from 0% to 100%",
            "must be above 0",
            "must be from (10m|5s|0s)",
            "could be minutes or months",
            "more than three decimals",
            "not a whole number of (seconds|minutes)",
        )
    )
)


class Connected(Exception):
    pass


def refusals(name, value):
    """The errors of whichever code reads the variable."""
    problems, (group, _, option) = Problems(), name.removeprefix("gpufleet_").partition("_")

    def connect():
        raise Connected

    if not isinstance(VARIABLES[name].field, ReadElsewhere):
        Record(VARIABLES).convert({name: value}, "", problems)
    elif inquiry := {"report": fleet_report, "explain": job_explain}.get(group):
        with suppress(Connected, Failure):
            inquiry({option: value}, connect, problems)
    else:
        FIELDS_ELSEWHERE[name].read(value, name, problems)
    return list(map(str, problems.errors))


FIELDS_ELSEWHERE = {
    **USAGE_FIELDS,
    **{idle.VARIABLE_OF[option]: field for option, field in idle.FIELDS.items() if option != "prometheus_token"},
    **{f"gpufleet_import_{option}": field for option, field in IMPORT_FIELDS.items()},
    **{f"gpufleet_simulate_{option}": field for option, field in SIMULATION_FIELDS.items()},
    **{f"gpufleet_token_{option}": field for option, field in TOKEN_FIELDS.items()},
}
# The others are turned into text unchecked, or read by kubernetes.core.
CHECKED = [
    name
    for name, option in VARIABLES.items()
    if not isinstance(option.field, ReadElsewhere)
    or name in FIELDS_ELSEWHERE
    or name.startswith(("gpufleet_report_", "gpufleet_explain_"))
]


def places(shape, wrap=lambda value: value):
    """Each place within a variable: its shape, and a function that builds the variable around a value there."""
    yield shape, wrap
    if shape.items:
        yield from places(shape.items.item, lambda value: wrap([value]))
    # A lone item has the places that it has in the list.
    for mapping in (m for m in shape.mappings if not (shape.items and m in shape.items.item.mappings)):
        if isinstance(mapping, Keys):
            rest = least_record(mapping)
            for name, key in mapping.keys.items():
                yield from places(key.shape, lambda value, name=name, rest=rest: wrap({**rest, name: value}))
        elif mapping.value:
            label = plain_value(mapping.key)
            yield from places(mapping.value, lambda value, key=label: wrap({key: value}))


def plain_value(shape):
    if shape.choices:
        return shape.choices[0]
    if shape.type == "list":
        return [plain_value(shape.items.item)]
    if shape.type == "dict":
        return least_record(shape.mappings[0]) if isinstance(shape.mappings[0], Keys) else {}
    if shape.type == "bool" or shape.numbers:
        return 1
    return next(text for text in PROBES if isinstance(text, str) and re.fullmatch("|".join(shape.texts), text))


def least_record(mapping):
    """The operator In needs values."""
    return {name: plain_value(key.shape) for name, key in mapping.keys.items() if key.required or name == "values"}


def edge_values(shape):
    yield from (plain_value(shape), *shape.choices, *map(str.swapcase, shape.choices))
    for bound in (bound for numbers in shape.numbers for bound in (numbers.minimum, numbers.maximum)):
        yield from () if bound is None else (bound - 1, bound, bound + 1)
    if shape.items and shape.items.most <= 100:
        yield from ([plain_value(shape.items.item)] * (shape.items.most + more) for more in (0, 1))


@cache
def trials(name):
    """For each place, its trials: the probe, the whole variable, and the reader's errors."""
    return [
        [(probe, wrap(probe), refusals(name, wrap(probe))) for probe in (*PROBES, *edge_values(shape))]
        for shape, wrap in places(VARIABLES[name].field.shape())
    ]


def is_beyond_a_schema(probe, errors):
    """A schema cannot look into text that spells YAML, or compare text that spells a number."""
    spelt = isinstance(probe, str) and re.match(r"\s*([\[{]|- |name: )", probe)
    out_of_range = isinstance(probe, str) and re.search("must be from|must be a whole", errors[0])
    return spelt or out_of_range or all(map(BEYOND_A_SCHEMA.search, errors))


def test_it_is_a_valid_schema():
    Draft7Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("name", CHECKED)
def test_schema_and_reader_agree_in_every_place(name):
    wrongly_flagged, missed = [], []
    for place in trials(name):
        assert any(probe not in (None, "", " ") and not errors for probe, _, errors in place), place[0]
        for probe, value, errors in place:
            flags = flagged({name: value})
            if flags and not errors:
                wrongly_flagged.append((value, flags))
            if errors and not flags and not is_beyond_a_schema(probe, errors):
                missed.append((value, errors))
    assert wrongly_flagged == []
    assert missed == []


def merged(one, other):
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {key: merged(one.get(key), value) for key, value in other.items()}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other) == 1:
        return [merged(one[0], other[0])]
    return other


@pytest.mark.parametrize("seed", range(3))
def test_they_agree_on_whole_inventories_with_and_without_one_mistake(seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(20):
        variables = {}
        for name in CHECKED:
            for place in rng.choices(trials(name), k=len(trials(name))):
                value = rng.choice([value for _, value, errors in place if not errors])
                if not refusals(name, value := merged(variables.get(name), value)):
                    variables[name] = value
                    accepted += 1
        assert flagged(variables) == []
        every = [(name, trial) for name in rng.sample(CHECKED, 5) for trial in rng.choice(trials(name))]
        name, value = rng.choice(
            [(n, v) for n, (p, v, errors) in every if errors and not is_beyond_a_schema(p, errors)]
        )
        flags = flagged(variables | {name: value})
        assert flags
        assert all(flag.startswith(f"$.{name}") for flag in flags)
    assert accepted > 20 * len(CHECKED)


@pytest.mark.parametrize("path", GROUP_VARS, ids=lambda path: path.parts[-3])
def test_a_sample_inventory_passes_both(path):
    variables, problems = yaml.safe_load(path.read_text()), Problems()
    read_settings({name: value for name, value in variables.items() if name.startswith("gpufleet_")}, problems)
    assert (problems.errors, flagged(variables)) == ([], [])


@pytest.mark.parametrize("inventory", ["teams", "cpu_only"])
def test_a_sample_inventory_points_an_editor_to_the_schema(inventory):
    path = ROOT / "inventories" / inventory / "group_vars/gpu_clusters.yml"
    pointer = re.search(r"^# yaml-language-server: \$schema=(\S+)$", path.read_text(), re.MULTILINE)
    assert json.loads((path.parent / pointer[1]).read_text()) == SCHEMA


def test_a_misspelt_name_is_flagged_and_other_variables_are_not():
    assert "gpufleet_wait_timout" in flagged({"gpufleet_wait_timout": 60})[0]
    assert "qouta" in flagged({"gpufleet_teams": [{"name": "a", "qouta": {"h100": 8}}]})[0]
    assert flagged({"ansible_connection": "local", "my_gpufleet_teams": 8, "__gpufleet_plan": []}) == []
    assert flagged(None) == flagged(VAULTED) == []


@pytest.mark.parametrize("later", ["{{ a }}", "team-{{ a }}", "{% if a %}\n1{% endif %}", VAULTED])
def test_templates_and_vaulted_strings_pass_in_every_place(later):
    for name, option in VARIABLES.items():
        for _, wrap in places(option.field.shape()):
            assert flagged({name: wrap(later)}) == []


def test_every_default_is_a_value_that_changes_nothing():
    defaults = {name: rule["default"] for name, rule in SCHEMA["properties"].items() if "default" in rule}
    team = {
        k: v["default"]
        for k, v in SCHEMA["properties"]["gpufleet_teams"]["items"]["properties"].items()
        if "default" in v
    }
    assert (defaults["gpufleet_wait_timeout"], defaults["gpufleet_idle_window"], team["reclaim"]) == (300, "1h", "any")
    problems = Problems()
    spelt_out = read_settings({**defaults, "gpufleet_teams": [{"name": "a", **team}]}, problems)
    assert spelt_out == read_settings({"gpufleet_teams": ["a"]}, problems)
    assert (problems.errors, flagged(defaults)) == ([], [])
