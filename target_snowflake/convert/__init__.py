"""From JSON records to columns of the text that Snowflake will read."""
