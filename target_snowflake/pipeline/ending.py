"""The end of a run, however it comes: nothing stays staged, no connection stays open, and the audit is written."""

import logging
import threading
import time
from concurrent.futures import wait
from contextlib import closing

from target_snowflake.errors import StoppedError
from target_snowflake.pipeline.audit import record_run
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.site import Site
from target_snowflake.pipeline.streams import Streams
from target_snowflake.pipeline.warehouses import Connect
from target_snowflake.warehouse.background import attempt_within, in_background

logger = logging.getLogger(__name__)

# PipelineWise sends SIGKILL five seconds after SIGTERM.
_SECONDS_WHEN_STOPPED = 2.5
_SECONDS_WHEN_FAILED = 10.0
_SECONDS_FOR_UPLOADS = 1.0


def end_well(site: Site, streams: Streams, link: Link) -> None:
    _leave_warehouse(site, streams, link, "succeeded")


def end_badly(site: Site, streams: Streams, connect: Connect, error: BaseException) -> None:
    """Never raises, and never takes long: the warehouse may be the very thing that has failed."""
    was_stopped = isinstance(error, StoppedError | KeyboardInterrupt)
    deadline = time.monotonic() + (_SECONDS_WHEN_STOPPED if was_stopped else _SECONDS_WHEN_FAILED)
    given_up = threading.Event()

    def leave() -> None:
        with closing(Link(site.config, connect, given_up)) as link:
            _leave_warehouse(site, streams, link, "stopped" if was_stopped else "failed")

    site.stopping.set()
    files_gone = [in_background(site.stage.close), in_background(lambda: site.uploads.close(_SECONDS_FOR_UPLOADS))]
    site.lanes.close()
    if not attempt_within(max(0, deadline - time.monotonic()), leave):
        logger.warning("The warehouse did not answer, so this run may be unaudited or leave _SDC_NEXT_ tables.")
    given_up.set()
    wait(files_gone, max(0, deadline - time.monotonic()))


def _leave_warehouse(site: Site, streams: Streams, link: Link, outcome: str) -> None:
    if site.is_dry_run:
        return
    for destination in {stream.destination for stream in streams.by_name.values()}:
        if destination.overwrite:
            destination.overwrite.drop_side_tables(link)
    if site.config.audit or site.config.local_path:
        grantees: dict[str, dict[str, None]] = {}
        for stream in streams.by_name.values():
            grantees.setdefault(stream.destination.name.schema, {}).update(dict.fromkeys(stream.settings.grantees))
        record_run(link, site.config, site.report, outcome, grantees)
