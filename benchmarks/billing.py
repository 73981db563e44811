"""What Snowflake bills for a warehouse, given when its statements ran."""

from typing import NamedTuple

MINIMUM_SECONDS = 60
AUTO_SUSPEND_SECONDS = 60


class Bill(NamedTuple):
    seconds: float
    wakings: int


def bill_for(statements, auto_suspend=AUTO_SUSPEND_SECONDS):
    """`statements` are the start and end of each one that needed the warehouse, in any order."""
    wakings = []
    for started, ended in sorted(statements):
        if wakings and started <= wakings[-1][1]:
            wakings[-1][1] = max(wakings[-1][1], ended + auto_suspend)
        else:
            wakings.append([started, ended + auto_suspend])
    return Bill(sum(max(MINIMUM_SECONDS, suspended - woken) for woken, suspended in wakings), len(wakings))
