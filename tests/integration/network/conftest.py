import pytest

import target_snowflake


@pytest.fixture
def load(loopback, short_pauses):
    """Appends one row in this process, where the pauses between retries can be shortened."""

    def load(**settings):
        return target_snowflake.load([{"id": 1}], table="items", config=loopback.settings | settings)

    return load
