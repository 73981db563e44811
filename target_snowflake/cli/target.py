"""The command as a Singer target: messages in, STATE out."""

import logging
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from target_snowflake.cli.faults import reporting_faults
from target_snowflake.cli.logs import apply_logging_conf_file, log_held_back, logging_to_stderr
from target_snowflake.cli.options import ConfigOptions
from target_snowflake.cli.pipes import is_terminal, open_input, print_line, require_output, unreadable_input
from target_snowflake.cli.signals import StopRequest, handling_signals
from target_snowflake.errors import TargetError

if TYPE_CHECKING:
    from target_snowflake.cli.display import Display
    from target_snowflake.config import Config
    from target_snowflake.report import Report

logger = logging.getLogger(__name__)

# Before 0.91 PipelineWise stops reading the moment that the process exits, even with lines still unread.
_SECONDS_TO_LINGER = 0.3


def run_target(options: ConfigOptions, input_path: Path | None, *, dry_run: bool) -> None:
    stop = StopRequest()
    with handling_signals(stop), logging_to_stderr(), reporting_faults():
        apply_logging_conf_file()
        if dry_run and not options.are_given:
            from target_snowflake.warehouses import NO_FILE

            options = replace(options, local=NO_FILE)
        config = options.load()
        _Target(config, dry_run=dry_run).run(input_path, stop)
        stop.raise_if_made()


class _Target:
    def __init__(self, config: "Config", *, dry_run: bool) -> None:
        # These imports take most of the start-up, so they wait until signals are handled.
        from target_snowflake.run import Run

        self._run = Run(config, dry_run=dry_run, on_progress=self._attend)
        self._display = _display_for(self._run.report, dry_run=dry_run)
        self._why_no_state = _reason_for_no_state(config, dry_run=dry_run)
        self._printed: str | None = None
        self._lingers = config.is_under_pipelinewise

    def run(self, input_path: Path | None, stop: StopRequest) -> None:
        """The last STATE is the last line, after the summary and after any fault."""
        if self._why_no_state:
            logger.info("%s", self._why_no_state)
        else:
            require_output()
        stop.pass_on_to(self._run.interrupt)
        try:
            with reporting_faults():
                self._load(input_path)
        finally:
            self._print_state()
            if self._lingers:
                time.sleep(_SECONDS_TO_LINGER)

    def _load(self, input_path: Path | None) -> None:
        from target_snowflake.sources.chunks import read_tap

        has_succeeded = False
        with open_input(input_path) as source:
            try:
                self._run.execute(read_tap(source))
                has_succeeded = True
            except OSError as error:
                raise unreadable_input(input_path, error) from None
            finally:
                self._display.summarize(has_succeeded=has_succeeded)

    def _attend(self) -> None:
        if not self._run.has_last_state:
            self._print_state()
        self._display.refresh()

    def _print_state(self) -> None:
        state = self._run.report.state
        if state is None or state is self._printed or self._why_no_state:
            return
        self._printed = state
        with log_held_back():
            self._display.make_room()
            try:
                print_line(state)
            except TargetError:
                self._why_no_state = "Standard output has failed."
                raise


def _display_for(report: "Report", *, dry_run: bool) -> "Display":
    if is_terminal(sys.stderr):
        from target_snowflake.cli.live import LiveDisplay

        return LiveDisplay(report, is_dry_run=dry_run)
    from target_snowflake.cli.display import LogDisplay

    return LogDisplay(report, is_dry_run=dry_run)


def _reason_for_no_state(config: "Config", *, dry_run: bool) -> str | None:
    if dry_run:
        return "This is a dry run: it changes nothing, and prints no STATE."
    if config.is_trial:
        place = "dev_mode's own schemas" if config.dev_mode else "a local file instead of the config's account"
        return f"This is a trial in {place}. It prints no STATE, so that no real bookmark moves."
    return None
