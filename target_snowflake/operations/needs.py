"""What a config needs of each schema. `setup` grants it, and `check` tries it."""

from dataclasses import replace

from target_snowflake.config import Config


def readers_of(config: Config, schema: str) -> list[str]:
    """The roles that a load lets read the schema's new tables."""
    default = config.default_target_schema_select_permissions
    mapped = [entry for entry in config.schema_mapping.values() if entry.get("target_schema") == schema]
    lists = [entry.get("target_schema_select_permissions", default) for entry in mapped]
    if not mapped or schema == config.default_target_schema:
        lists.append(default)
    return list(dict.fromkeys(role for roles in lists for role in roles))


def iceberg_versions(config: Config) -> set[int | None]:
    """The Iceberg versions that new tables may have, with None for native tables."""
    # PipelineWise's query tag would bring in the rules for FastSync, which are about real streams.
    plain = replace(config, default_target_schema="ANY", query_tag=None)
    variants = (replace(plain, streams={"*": entry}) for entry in ({}, *config.streams.values()))
    return {variant.for_stream("any").iceberg_version for variant in variants}
