"""Makes a run's TableWriters, which share one Migrator, one Loader and one Uploader."""

from functools import partial

from target_snowflake.commit.batch import Batch
from target_snowflake.commit.commit_log import CommitLog
from target_snowflake.commit.load import Loader
from target_snowflake.commit.masks import Masks
from target_snowflake.commit.methods import LoadMethod
from target_snowflake.commit.methods.append import Append
from target_snowflake.commit.migrations import Migrator
from target_snowflake.commit.scheduler import Scheduler
from target_snowflake.commit.writer import TableWriter
from target_snowflake.convert.bad_values import REJECTED_COLUMNS
from target_snowflake.events import EventQueue
from target_snowflake.identifiers import TableName
from target_snowflake.limits import Limits
from target_snowflake.schema.load_spec import LoadSpec, TableSpec
from target_snowflake.schema.names import REJECTED_TABLE, WORK_PREFIX
from target_snowflake.transport.uploader import Uploader
from target_snowflake.warehouse.catalog import Catalog


class Writers:
    def __init__(
        self,
        load_id: str,
        limits: Limits,
        scheduler: Scheduler,
        catalog: Catalog,
        migrator: Migrator,
        uploader: Uploader,
        commit_log: CommitLog | None,
        events: EventQueue,
    ) -> None:
        staging_prefix = f"{WORK_PREFIX}{load_id}".upper()
        loader = Loader(uploader, migrator.tables, Masks(staging_prefix), commit_log, events, staging_prefix)
        new_batch = partial(Batch, uploader=uploader, file_bytes=limits.file_bytes)
        self._new = partial(
            TableWriter, load_id=load_id, catalog=catalog, migrator=migrator, loader=loader, new_batch=new_batch
        )
        self._scheduler = scheduler
        self._migrator = migrator

    def for_table(self, name: TableName, method: LoadMethod) -> TableWriter:
        return self._new(name, method)

    def for_rejected_values(self, schema: str) -> TableWriter:
        """The table is made at once, since it gets another name if this one belongs to another role."""
        usual = TableName(schema, REJECTED_TABLE)
        make = partial(self._migrator.own_table, name=usual, columns=REJECTED_COLUMNS)
        name, method = self._scheduler.call(make, preview=lambda _: usual), Append(has_key=False)
        writer = self._new(name, method)
        writer.follow(method, LoadSpec((TableSpec(name, REJECTED_COLUMNS, ()),), method.rules), {})
        return writer
