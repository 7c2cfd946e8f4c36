"""What release 0.1.0 promised. Its notebooks are run in test_notebooks.py, and its scores pinned in test_pinned.py."""

import inspect
import json
import pkgutil

import pandas as pd
import pytest
import typer.main
import yaml

import featrank
from featrank.cli import app
from featrank.params.files import resolve
from tests.support import ROOT, manifest_of

FIXTURES = ROOT / "tests" / "fixtures"
FORMAT_1 = FIXTURES / "format_1"


def test_every_call_takes_its_arguments_as_it_did():
    for name, (positional, keywords) in json.loads((FIXTURES / "calls_1.json").read_bytes()).items():
        if callable(call := pkgutil.resolve_name(name)):  # a property need only exist
            parameters = inspect.signature(call).parameters
            by_position = [key for key, each in parameters.items() if each.kind == each.POSITIONAL_OR_KEYWORD]
            assert [key for key in by_position if key != "self"][: len(positional)] == positional, name
            assert set(keywords) <= parameters.keys(), name


def test_every_command_has_its_flags():
    released = {
        "run": "--target --out --methods --set --jobs --force --scheduler",
        "demo": "--out --force",
        "compare": "--out",
        "init": "",
    }
    commands = typer.main.get_command(app).commands
    for name, flags in released.items():
        assert set(flags.split()) <= {flag for option in commands[name].params for flag in option.opts}


@pytest.mark.parametrize("file", ["params_1.yaml", "format_1/selected.yaml", "format_1/notebooks/params.yaml"])
def test_a_params_file_keeps_every_value(tmp_path, file):
    written = yaml.safe_load((FIXTURES / file).read_bytes())
    params = resolve({"params": FIXTURES / file}, tmp_path)
    for key in written.keys() - {"data", "out"}:  # paths are made absolute
        assert getattr(params, key) == written[key]


def test_a_run_of_today_has_all_that_one_of_then_had_and_new_keys_are_no_difference(demo_run):
    assert manifest_of(FORMAT_1).keys() <= manifest_of(demo_run).keys()
    assert {path.name for path in FORMAT_1.iterdir()} - {"history"} <= {path.name for path in demo_run.iterdir()}
    for file in ("feature_importances.csv", "columns.csv"):
        assert set(pd.read_csv(FORMAT_1 / file)) <= set(pd.read_csv(demo_run / file))
    added = manifest_of(demo_run)["parameters"].keys() - manifest_of(FORMAT_1)["parameters"].keys()
    shown = featrank.compare(FORMAT_1, demo_run).parameter_changes().markup
    assert added and ">name<" in shown and not [key for key in added if f">{key}<" in shown]
