"""Every command in the README and docs/commands.md runs, in the page's order."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.commands import invoke
from tests.support.tap import TEXT, as_input, record, schema, state

PROJECT = Path(__file__).parents[3]
# The command runs in this process, so an option replaces the pipe.
COMMAND_LINE = re.compile(r"(?:(cat tap.jsonl|my-tap) \| )?target-snowflake (.*?)(?: > \S+)?")


@pytest.mark.parametrize("page", ["README.md", "docs/commands.md"])
def test_the_examples_run(loopback, monkeypatch, page):
    monkeypatch.chdir(loopback.folder)
    Path(loopback.config_file({})).rename("config.json")
    books = [schema({"title": TEXT}, stream="books"), record({"id": 1, "title": "Emma"}, stream="books"), state(1)]
    Path("tap.jsonl").write_bytes(as_input(books))
    lines = "".join(re.findall(r"```sh\n(.*?)```", (PROJECT / page).read_text(), re.DOTALL)).strip().splitlines()
    assert lines
    for line in filter(None, map(str.strip, lines)):
        piped, arguments = COMMAND_LINE.fullmatch(line).groups()
        outcome = invoke(*shlex.split(arguments), *(["--input", "tap.jsonl"] if piped else []))
        assert outcome.exit_code == 0, f"{line}\n{outcome.stdout}{outcome.log}"
