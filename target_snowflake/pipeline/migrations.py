"""Making planned changes to a table, while replies may get lost and other loaders may be making the same changes."""

import logging
from dataclasses import dataclass, field
from datetime import datetime

from target_snowflake.config import StreamSettings
from target_snowflake.errors import WarehouseError
from target_snowflake.identifiers import TableName
from target_snowflake.pipeline.lanes import Job
from target_snowflake.pipeline.link import Link
from target_snowflake.pipeline.site import Site
from target_snowflake.schema.changes import Change, CreateTable, ReplaceColumns
from target_snowflake.schema.evolution import Evolution, evolve
from target_snowflake.schema.plan import keeps_wall_clock
from target_snowflake.schema.replacement import undo_unfinished
from target_snowflake.schema.tables import Column, DesiredTable, Table
from target_snowflake.warehouse.catalog import Catalog
from target_snowflake.warehouse.sql import ddl

logger = logging.getLogger(__name__)

_MOST_REPLANS = 8


def grant_if_allowed(link: Link, table: TableName, role: str) -> None:
    try:
        link.query(ddl.grant_select(table, role))
    except WarehouseError as error:
        # Someone else may have made the table, and only its owner may grant.
        if error.transient:
            raise
        logger.warning("Could not let the role %s read %s: %s", role, table, error)


@dataclass
class Migration(Job):
    """DDL is never just sent again. After any fault, a fresh look at the table says what is left to do."""

    site: Site
    desired: DesiredTable
    planned: Evolution
    settings: StreamSettings
    now: datetime
    """That of the plan, so that every look gives a retired column the same name."""
    is_reported: bool = True
    _unanswered: Change | None = field(init=False, default=None)
    """The step that was sent last, if it is not known to have succeeded or failed."""
    _journals: list[Column] = field(init=False, default_factory=list)
    _has_started: bool = field(init=False, default=False)

    @property
    def is_dispensable(self) -> bool:
        return self._creates_table

    def run(self, link: Link) -> None:
        if self.site.is_dry_run:
            self.site.report.skipped_ddl += [*ddl.by_hand(self.planned.table, self.planned.changes), *self._grants()]
            for step in self.planned.changes:
                self._note(step)
            return
        link.retrying(lambda: self._converge(link))
        for grant in self._grants():
            link.query(grant)

    def grant_again(self, link: Link) -> None:
        """For a table that was found empty. The run that made it may have died before it could grant."""
        for role in () if self.site.is_dry_run else self.settings.grantees:
            grant_if_allowed(link, self.desired.name, role)

    def _converge(self, link: Link) -> None:
        # A second rename would succeed, and retire the column that another loader has just made.
        must_look = self._has_started or self.planned.replacements or not self.planned.changes
        self._has_started = True
        steps = self._remaining(link) if must_look else self.planned.changes
        for _ in range(_MOST_REPLANS):
            try:
                if all(self._apply(link, step) for step in steps):
                    return
                steps = self._remaining(link)
            except WarehouseError as error:
                if error.transient:
                    raise
                self._unanswered = None
                failed, steps = steps, self._remaining(link)
                if steps == failed:
                    raise
        raise WarehouseError(f"{self.desired.name} keeps being changed by another process. Run again.")

    def _apply(self, link: Link, step: Change) -> bool:
        """False if the table turns out to be other than it was thought to be."""
        self._unanswered, table = step, self.planned.table
        if isinstance(step, ReplaceColumns):
            self._journals.append(step.journal)
            replacing = ddl.replace_columns(table, step)
            with self.site.report.timings.in_warehouse:
                for sql in replacing.copy_and_retire:
                    link.execute(sql)
                is_as_thought = not any(link.execute(replacing.count_miscopied)[0].values())
            for sql in replacing.finish if is_as_thought else ():
                link.execute(sql)
        else:
            result = link.execute(ddl.make_change(table, step))
            is_as_thought = "already exists, statement succeeded" not in result[0].get("status", "")
        self._unanswered = None
        if is_as_thought:
            self._note(step)
        return is_as_thought

    def _remaining(self, link: Link) -> tuple[Change, ...]:
        stored = Catalog(link.execute, by_schema=False).table(self.desired.name)
        if stored:
            undoing, stored = undo_unfinished(stored, self._journals)
            for step in undoing:
                link.execute(ddl.make_change(stored, step))
        evolution = evolve(stored, self.desired, self.settings, self.now)
        sent, self._unanswered = self._unanswered, None
        if sent and sent not in evolution.changes:
            self._note(sent)
        self._require_as_planned(stored, evolution)
        return evolution.changes

    def _require_as_planned(self, stored: Table | None, evolution: Evolution) -> None:
        """The files that wait were written for the planned columns, and only planned conversions were checked."""
        planned = {each.old.name: each.old.type for each in self.planned.replacements}
        changed = [each.old.name for each in evolution.replacements if planned.get(each.old.name) != each.old.type]
        changed += [name for name in planned if stored and name not in stored.columns]
        for name in self.desired.columns.keys() & self.planned.table.columns.keys():
            expected, found = self.planned.table.columns[name], evolution.table.columns.get(name)
            same_clock = found and keeps_wall_clock(found, self.settings) == keeps_wall_clock(expected, self.settings)
            changed += [] if found and found.type == expected.type and same_clock else [name]
        if changed:
            raise WarehouseError(
                f"Another process changed the column {changed[0]!r} of {self.desired.name} during this run. Run again."
            )

    @property
    def _creates_table(self) -> bool:
        return any(isinstance(step, CreateTable) for step in self.planned.changes)

    def _grants(self) -> list[str]:
        is_new = self.is_reported and self._creates_table
        return [ddl.grant_select(self.desired.name, role) for role in self.settings.grantees] if is_new else []

    def _note(self, step: Change) -> None:
        is_part_of_creation = self._creates_table and step in self.planned.changes[1:]
        if not self.is_reported or is_part_of_creation:
            return
        noted = self.site.report.of(self.desired.name).schema_changes
        for each in map(str, step.replacements if isinstance(step, ReplaceColumns) else [step]):
            if not (isinstance(step, ReplaceColumns) and each in noted):
                logger.info("%s: %s", self.desired.name, each)
                noted.append(each)
