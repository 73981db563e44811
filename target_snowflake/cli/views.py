"""What `check`, `status` and `reset` print."""

import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from typing import TYPE_CHECKING

import click
from rich.console import Group, RenderableType
from rich.text import Text

from target_snowflake.cli.pipes import is_terminal, print_line
from target_snowflake.cli.terminal import labelled, plain, render, table, with_list
from target_snowflake.cli.wording import count_of, duration, paragraphs
from target_snowflake.errors import ConfigError, TargetError

if TYPE_CHECKING:
    from target_snowflake.operations.check import Finding
    from target_snowflake.operations.reset import RowCounts
    from target_snowflake.operations.status import Status

_MARKS = {
    "ok": ("ok", "bold green"),
    "note": ("note", "yellow"),
    "failed": ("FAIL", "bold red"),
    "skipped": ("-", "dim"),
}
_OUTCOME_STYLES = {"succeeded": "green", "failed": "red"}


def show_findings(findings: "Generator[Finding, None, None]") -> None:
    """Prints each finding as soon as it is known. Exits with the code of the first fault."""
    faults = []
    with closing(findings):
        for subject, status, detail, fault in findings:
            mark, style = _MARKS[status]
            first, *items = paragraphs(detail)
            body = with_list(plain(first, "dim" if status == "skipped" else ""), items)
            label = Text.assemble((f"{mark:<6}", style), f"{subject:<14}")
            print_line(render(labelled([(label, body)])))
            faults += [fault] if fault else []
    if faults:
        print_line(render("", plain(f"Not ready: {count_of(len(faults), 'fault')} to fix.", "bold red")))
        sys.exit(faults[0].exit_code)
    print_line(render("", plain("Ready to load.", "bold green")))


def show_status(status: "Status") -> None:
    print_line(render(Group(*_status(status))))


def _status(status: "Status") -> Iterator[RenderableType]:
    if status.rows:
        tables = [
            (plain(name), _number(rows), _moment(status.last_loaded.get(name))) for name, rows in status.rows.items()
        ]
        yield table(("Table", "Rows", "Last loaded (UTC)"), tables, numbers=["Rows"])
    else:
        yield plain("There are no tables yet.")
    yield ""
    if status.runs:
        runs = [
            (
                _moment(run.finished_at),
                plain(run.tap_id or ""),
                plain(run.outcome, _OUTCOME_STYLES.get(run.outcome, "yellow")),
                *map(_number, (run.tables, run.records)),
                plain(duration(run.seconds)),
            )
            for run in status.runs
        ]
        numbers = ("Tables", "Records", "Took")
        yield table(("Run ended (UTC)", "Tap", "Outcome", *numbers), runs, numbers=numbers)
    else:
        yield plain("No run is recorded yet.")
    yield ""
    if status.set_aside:
        values = [(*map(plain, each[:3]), _number(each.values)) for each in status.set_aside]
        yield table(("Set aside from", "Column", "Reason", "Values"), values, numbers=["Values"])
    else:
        yield plain("No value has been set aside.")


def confirm_reset(tables: "RowCounts", *, drop: bool, is_confirmed: bool) -> None:
    rows = [(plain(name), _number(count)) for name, count in tables.items()]
    print_line(render(table(("Table", "Rows"), rows, numbers=["Rows"]), ""))
    if is_confirmed:
        return
    if not is_terminal(sys.stdin):
        raise ConfigError("Nothing was changed, because there is no terminal to confirm on. Give --yes to go ahead.")
    if not click.confirm(f"{'Drop' if drop else 'Empty'} {count_of(len(tables), 'table')}?", err=True):
        raise TargetError("Nothing was changed.")


def show_reset(tables: "RowCounts", streams: Sequence[str], *, drop: bool) -> None:
    done = plain(f"{'Dropped' if drop else 'Emptied'} {count_of(len(tables), 'table')}.", "bold")
    if streams:
        listed = ", ".join(map(repr, streams))
        advice = plain(f"The stored STATE has no bookmark for {listed} now, so `run` loads those rows again.")
    else:
        advice = plain("No bookmark for these tables was found in a stored STATE of this tap_id.", "yellow")
    elsewhere = plain(
        "If the tap's STATE is kept elsewhere, clear its bookmarks there, or it will not send the rows again."
    )
    print_line(render(done, advice, elsewhere))


def _number(number: int | None) -> Text:
    return plain("" if number is None else f"{number:,}")


def _moment(moment: datetime | None) -> Text:
    return plain(f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "")
