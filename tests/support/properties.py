"""Settings for property tests. `EXAMPLES=1000 pytest ...` tries that many new examples in place of the usual few."""

import os

from hypothesis import HealthCheck, Phase, settings


def examples(count):
    asked = int(os.environ.get("EXAMPLES", 0))
    return settings(
        max_examples=asked or count,
        derandomize=not asked,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )


def until_it_fails():
    return settings(examples(100), max_examples=100, derandomize=True, phases=[Phase.generate])


def seeds(count):
    """For tests that draw from a `Random` of their own."""
    asked = int(os.environ.get("EXAMPLES", 0))
    return range(count, count + asked) if asked else range(count)
