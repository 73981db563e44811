"""What a role may do with tables.

Only a role that CREATE ROLE made is checked. Any other may do anything, so a file needs no setup before a load.
"""

from typing import NamedTuple

from target_snowflake.local.catalog import Catalog
from target_snowflake.local.faults import Code, fault
from target_snowflake.local.objects import Schema, Table

OWNERSHIP = "OWNERSHIP"


class Access(NamedTuple):
    catalog: Catalog
    role: str | None

    def owns(self, thing: Schema | Table) -> bool:
        return self.role not in self.catalog.database.roles or thing.owner in (self.role, "PUBLIC", None)

    def sees(self, table: Table) -> bool:
        return self.owns(table) or bool(self._granted(table))

    def require(self, table: Table, *privileges: str) -> None:
        if not self.owns(table) and not self._granted(table).issuperset(privileges):
            raise fault(
                Code.INSUFFICIENT_PRIVILEGES, f"Insufficient privileges to operate on table '{table.name.table}'"
            )

    def require_grantor(self, thing: Schema | Table) -> None:
        """Raise unless the role may grant. With managed access, only the schema's owner may grant on a table."""
        if isinstance(thing, Table) and (schema := self.catalog.schemas[thing.name.schema]).managed_access:
            thing = schema
        if not self.owns(thing):
            raise fault(Code.GRANT_NOT_EXECUTED, "Grant not executed: Insufficient privileges.")

    def _granted(self, table: Table) -> set[str]:
        return {privilege for privilege, role in table.grants if role in (self.role, "PUBLIC")}
