"""Checks variables against the committed JSON Schema, as an editor does."""

import json

from jsonschema import Draft7Validator

from tools.driver.ansible import ROOT

SCHEMA = json.loads((ROOT / "meta/variables.schema.json").read_text())
_VALIDATOR = Draft7Validator(SCHEMA)


def flagged(variables):
    """What an editor would underline, as `path: cause`."""
    return [f"{error.json_path}: {error.message}" for error in _VALIDATOR.iter_errors(variables)]
