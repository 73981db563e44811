"""Statements that an administrator runs once. None replaces an object that exists."""

from collections.abc import Sequence

from target_snowflake.identifiers import literal, qualified, quote
from target_snowflake.limits import AUTO_SUSPEND_SECONDS
from target_snowflake.warehouse.sql.text import lines

_AUTO_SUSPEND = f"AUTO_SUSPEND = {AUTO_SUSPEND_SECONDS}"


def use_role(role: str) -> str:
    return f"USE ROLE {role}"


def create_role(role: str) -> str:
    return _create("ROLE", [role])


def create_service_user(user: str, role: str, warehouse: str, *, public_key: str | None = None) -> str:
    return _create(
        "USER",
        [user],
        f"DEFAULT_ROLE = {quote(role)}",
        f"DEFAULT_WAREHOUSE = {quote(warehouse)}",
        f"RSA_PUBLIC_KEY = {literal(public_key)}" if public_key else "",
        "TYPE = SERVICE",
    )


def create_warehouse(warehouse: str) -> str:
    options = "WAREHOUSE_SIZE = XSMALL", _AUTO_SUSPEND, "AUTO_RESUME = TRUE", "INITIALLY_SUSPENDED = TRUE"
    return _create("WAREHOUSE", [warehouse], *options)


def suspend_quickly(warehouse: str) -> str:
    return f"ALTER WAREHOUSE {quote(warehouse)} SET {_AUTO_SUSPEND}"


def create_database(database: str) -> str:
    return _create("DATABASE", [database])


def create_schema(name: Sequence[str]) -> str:
    return _create("SCHEMA", name)


def drop_schema(schema: str) -> str:
    return f"DROP SCHEMA IF EXISTS {quote(schema)}"


def create_file_format(name: Sequence[str]) -> str:
    """A CSV format that alters no value, and that PipelineWise's FastSync can use too."""
    options = "TYPE = CSV", "FIELD_OPTIONALLY_ENCLOSED_BY = '\"'", r"ESCAPE = '\\'", "NULL_IF = ()"
    return _create("FILE FORMAT", name, *options)


def create_storage_integration(integration: str, url: str, *, aws_role: str) -> str:
    return _create(
        "STORAGE INTEGRATION",
        [integration],
        "TYPE = EXTERNAL_STAGE",
        "STORAGE_PROVIDER = 'S3'",
        f"STORAGE_AWS_ROLE_ARN = {literal(aws_role)}",
        "ENABLED = TRUE",
        f"STORAGE_ALLOWED_LOCATIONS = ({literal(url)})",
    )


def describe_integration(integration: str) -> str:
    return f"DESC INTEGRATION {quote(integration)}"


def create_external_stage(name: Sequence[str], url: str, integration: str, master_key: str | None) -> str:
    return _create(
        "STAGE",
        name,
        f"URL = {literal(url)}",
        f"STORAGE_INTEGRATION = {quote(integration)}",
        f"ENCRYPTION = (TYPE = 'AWS_CSE' MASTER_KEY = {literal(master_key)})" if master_key else "",
    )


def grant_role(role: str, kind: str, grantee: str) -> str:
    return f"GRANT ROLE {quote(role)} TO {kind} {quote(grantee)}"


def grant(privileges: Sequence[str], kind: str, name: Sequence[str], role: str, *, may_pass_on: bool = False) -> str:
    option = " WITH GRANT OPTION" if may_pass_on else ""
    return f"GRANT {', '.join(privileges)} ON {kind} {qualified(*name)} TO ROLE {quote(role)}{option}"


def _create(kind: str, name: Sequence[str], *options: str) -> str:
    return lines(f"CREATE {kind} IF NOT EXISTS {qualified(*name)}", *(f"  {option}" for option in options if option))
