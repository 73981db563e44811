import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from target_snowflake.config import about, load

ROOT = Path(__file__).parents[3]
SCHEMA = json.loads(about("json"))["settings"]


@pytest.mark.parametrize(("path", "form"), [("docs/settings.md", "markdown"), ("meltano-plugin.yml", "meltano")])
def test_the_generated_files_are_current(path, form):
    advice = f"run: target-snowflake --about --format {form} > {path}"
    assert (ROOT / path).read_text(encoding="utf-8") == about(form) + "\n", advice


def test_the_sample_config_is_valid_by_the_parser_and_by_the_schema(caplog):
    sample = ROOT / "sample_config.json"
    load([str(sample)])
    jsonschema.validate(json.loads(sample.read_text()), SCHEMA)
    assert caplog.messages == []


def test_the_schema_reaches_into_stream_entries():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"streams": {"t": {"load_method": "merge"}}}, SCHEMA)


def test_meltano_learns_each_setting_its_kind_and_its_secrecy():
    settings = {setting["name"]: setting for setting in yaml.safe_load(about("meltano"))["settings"]}
    assert settings.keys() == SCHEMA["properties"].keys()
    assert settings["password"]["sensitive"]
    assert settings["dbname"]["aliases"] == ["database"]
    assert {name: it["value"] for name, it in settings.items() if "value" in it} == {
        "tap_id": "$MELTANO_EXTRACTOR_NAME"
    }


def test_meltano_is_given_no_kind_that_refuses_what_the_target_reads():
    """Its `options` are case-sensitive, its `array` refuses a single name, and its `decimal` fails on text."""
    settings = {setting["name"]: setting for setting in yaml.safe_load(about("meltano"))["settings"]}
    assert not {setting["kind"] for setting in settings.values()} & {"options", "array", "decimal"}
    assert "mdy, dmy" in settings["date_order"]["description"]


def test_the_plugin_has_what_the_hub_requires_and_installs_the_local_warehouse():
    plugin = yaml.safe_load(about("meltano"))
    assert plugin.keys() >= {"name", "namespace", "variant", "label", "quality"}
    assert plugin["pip_url"].endswith("[local]")
