"""`make fuzz`: damaged input has to load, or be refused with a clear error of one line."""

import io
import itertools
import logging
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import click

from target_snowflake.config import parse
from target_snowflake.errors import ConfigError, InputError
from target_snowflake.run import Run
from target_snowflake.sources.chunks import read_tap
from tests.endurance.mutations import random_case

# The others are dry runs, which do all but run the SQL, in a small part of the time.
_ONE_REAL_LOAD_IN = 25
_LONGEST_MESSAGE = 2000
_MOST_PROCESSOR_SECONDS = 5


def try_case(seed):
    """Says `loaded` or `refused`, and raises at any other outcome."""
    data, settings = random_case(Random(seed))
    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "input.jsonl")
        source.write_bytes(data)
        config = parse(settings | {"local_path": f"{folder}/fuzz.duckdb"})
        try:
            with io.FileIO(source) as file:
                Run(config, dry_run=bool(seed % _ONE_REAL_LOAD_IN)).execute(read_tap(file))
            outcome = "loaded"
        except (InputError, ConfigError) as error:
            if len(str(error)) > _LONGEST_MESSAGE or "\n" in str(error):
                raise AssertionError(f"The error is not one short line: {str(error)!r:.300}") from None
            outcome = "refused"
    assert time.process_time() - started < _MOST_PROCESSOR_SECONDS, "A few short lines took seconds."
    return outcome


@click.command(help=__doc__)
@click.option("--seconds", default=600, show_default=True)
@click.option("--first-seed", default=0, show_default=True)
def main(seconds, first_seed):
    logging.disable()
    deadline, outcomes, places = time.monotonic() + seconds, Counter(), set()
    for seed in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count(first_seed)):
        try:
            outcomes[try_case(seed)] += 1
        except Exception as error:
            outcomes["unclear"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            place = type(error), *[frame[:2] for frame in frames if "target_snowflake" in frame.filename][-1:]
            if place not in places:
                places.add(place)
                data, settings = random_case(Random(seed))
                click.echo(f"seed {seed}, settings {settings}, input {data!r}\n{traceback.format_exc(-4)}")
    click.echo(f"{outcomes.total():,} inputs in {seconds} s: {dict(outcomes)}")
    sys.exit(bool(places))


if __name__ == "__main__":
    main()
