"""The streams of a run: which table each loads into, and how its records become rows."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from target_snowflake.config import StreamSettings
from target_snowflake.convert.drift import SchemaDrift, python_values
from target_snowflake.convert.undeclared import shown
from target_snowflake.errors import ConfigError, InputError
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.conversion import Known
from target_snowflake.pipeline.destinations import Destination
from target_snowflake.pipeline.schemas import Schemas
from target_snowflake.pipeline.site import Site
from target_snowflake.schema import names
from target_snowflake.schema.desired import Source, desired_schema_of
from target_snowflake.schema.observed import InferenceDepth, Observed
from target_snowflake.schema.plan import plan_stream
from target_snowflake.schema.tables import Extent, Path
from target_snowflake.schema.tree import pin_name
from target_snowflake.sources.declarations import Declaration, read_declaration
from target_snowflake.sources.limits import MAX_STREAMS
from target_snowflake.sources.messages import Message

logger = logging.getLogger(__name__)

_MOST_REPORTED = 1000


@dataclass
class Stream:
    name: str
    settings: StreamSettings
    destination: Destination
    declaration: Declaration
    fingerprint: bytes = b""
    observed: Observed = field(default_factory=Observed)
    extents: dict[tuple[TableName, str], Extent] = field(default_factory=dict)
    reported: set[str] = field(default_factory=set)


class Streams:
    def __init__(self, site: Site, schemas: Schemas) -> None:
        self._site = site
        self._schemas = schemas
        self._owners: dict[TableName, Stream] = {}
        self.by_name: dict[str, Stream] = {}
        self.known: dict[str, Known] = {}

    def declare(self, message: Message, position: int, line: str) -> Stream:
        name = message.stream
        if not name:
            raise InputError(f"{line} is a SCHEMA that names no stream.")
        if name not in self.by_name and len(self.by_name) >= MAX_STREAMS:
            raise InputError(f"{line} goes past the limit of {MAX_STREAMS:,} streams a run.")
        with _blaming(name, line):
            declaration = read_declaration(message)
            if name not in self.by_name:
                self.by_name[name] = self._admit(name, declaration, position)
            stream = self.by_name[name]
            stream.declaration, stream.fingerprint = declaration, message.fingerprint
            self._replan(stream, is_inference=False)
        return stream

    def learn(self, name: str, drift: SchemaDrift, line: str) -> None:
        """Take in what records have shown, so that they can be converted."""
        stream, extents = self.by_name[name], dict(self.by_name[name].extents)
        with _blaming(name, line):
            is_new = [
                stream.observed.add_at(path, python_values(values), depth(stream.settings))
                for path, values in drift.values.items()
            ]
            stream.extents |= {place: each.union(extents.get(place, each)) for place, each in drift.extents.items()}
            if missing := self._replan(stream, is_inference=True):
                raise InputError(
                    f"the key {missing!r} is missing or null. To go on, choose another key with key_properties, "
                    "or none with primary_key_required set to false"
                )
            if not any(is_new) and stream.extents == extents:
                raise InputError("no column can be inferred that holds its values. Give their types in column_types")

    def observe(self, name: str, records: list[object], line: str) -> None:
        """Take in records whose Python types say more than their JSON will."""
        stream = self.by_name[name]
        if stream.observed.add_at((), records, depth(stream.settings)):
            with _blaming(name, line):
                self._replan(stream, is_inference=True)

    def _admit(self, name: str, declaration: Declaration, position: int) -> Stream:
        settings = self._site.config.for_stream(name)
        table = TableName(self._schemas.resolve(settings.schema), settings.table or names.table_name(name))
        owner = self._owners.get(table)
        if owner and owner.destination.name == table and settings.table and owner.settings.table:
            _require_shareable(owner, name, settings)
            return Stream(name, settings, owner.destination, declaration)
        self._require_free(table, name)
        stream = Stream(name, settings, Destination(self._site, table, settings, position), declaration)
        self._owners[table] = stream
        return stream

    def _replan(self, stream: Stream, *, is_inference: bool) -> str | None:
        """Returns a key whose type is not known yet, if that keeps the stream from having a plan."""
        config, destination = self._site.config, stream.destination
        source = Source(
            destination.name,
            stream.declaration,
            stream.observed,
            stream.extents,
            stream.settings,
            has_load_id=config.audit,
            has_text_decimal_keys=config.source_tap_type == "tap-postgres",
        )
        desired_schema = desired_schema_of(source)
        if desired_schema.awaited_key or desired_schema.is_blank:
            self.known[stream.name] = Known(stream.fingerprint, None)
            return desired_schema.awaited_key
        for table in desired_schema.tables:
            if table not in self._owners or self._owners[table].destination is not destination:
                self._require_free(table, stream.name)
                self._owners[table] = stream
        self._schemas.prepare(desired_schema.tables, stream.settings.grantees)
        destination.follow(stream.name, desired_schema, stream.settings, is_inference=is_inference)
        assert destination.feed.spec
        for name, each in destination.desired_schemas.items():
            sharer = self.by_name[name]
            root, frozen = destination.tables[destination.name], destination.frozen(sharer.settings)
            plan = plan_stream(
                name, each, destination.feed.spec, sharer.settings, sharer.declaration, root=root, frozen=frozen
            )
            plan = plan if config.archive_load_files else replace(plan, bookmark=None)
            self.known[name] = Known(sharer.fingerprint, plan)
        return None

    def _require_free(self, table: TableName, stream: str) -> None:
        if names.is_own_table(table.table):
            raise InputError(f"{table} is the target's own table. Give the stream another with the table setting")
        if owner := self._owners.get(table):
            raise InputError(
                f"it would share the table {table} with the stream {owner.name!r}. Give one of them another table "
                "or schema, or give both the same table setting if they are meant to share it"
            )

    def report_undeclared(self, stream: Stream, paths: Iterable[Path]) -> None:
        for subject in map(shown, paths):
            if subject not in stream.reported and len(stream.reported) < _MOST_REPORTED:
                stream.reported.add(subject)
                logger.warning(
                    "Stream %r: %s is not in its schema, so it is not loaded. "
                    "Set undeclared_properties to add to load it.",
                    stream.name,
                    subject,
                )

    def warn_of_unused_settings(self) -> None:
        """A misspelt glob or column would otherwise pass for a setting that works."""
        config = self._site.config
        for pattern, columns in config.unused_settings(
            {name: self._columns(each) for name, each in self.by_name.items()}
        ):
            if columns:
                logger.warning(
                    "column_types%s names no column of this run: %s.",
                    f" for {pattern!r}" if pattern else "",
                    ", ".join(map(repr, columns)),
                )
            else:
                logger.warning("The entry %r under streams matches no stream of this run.", pattern)

    @staticmethod
    def _columns(stream: Stream) -> set[str]:
        desired_schema = stream.destination.desired_schemas.get(stream.name)
        tables = desired_schema.tables.values() if desired_schema else ()
        root = stream.destination.name
        return {
            pin_name(root, table.name, each)
            for table in tables
            for name in table.columns
            for each in names.spellings(name)
        }


def depth(settings: StreamSettings) -> InferenceDepth:
    return InferenceDepth(settings.data_flattening_max_level, settings.child_tables)


def _require_shareable(owner: Stream, name: str, settings: StreamSettings) -> None:
    both = f"The streams {owner.name!r} and {name!r} share {owner.destination.name}"
    if settings.activate_version or owner.settings.activate_version:
        raise ConfigError(f"{both}, so activate_version would let each delete the other's rows.")
    if settings.hard_delete != owner.settings.hard_delete:
        raise ConfigError(f"{both}, so they need the same hard_delete.")
    if (settings.load_method == "overwrite") != (owner.settings.load_method == "overwrite"):
        raise ConfigError(f"{both}, so they need the same load_method.")


@contextmanager
def _blaming(stream: str, line: str) -> Iterator[None]:
    """Complete the clauses that planning raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Stream {stream[:200]!r}, {line}: {error}.") from None
