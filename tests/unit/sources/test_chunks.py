import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from target_snowflake.errors import InputError
from target_snowflake.sources import chunks
from target_snowflake.sources.chunks import Origin, cut_into_chunks


def cut(data, sizes):
    """Read `data` in steps of these sizes; 0 is a pause."""
    source, steps = io.BytesIO(data), iter(sizes)

    def read_some(into):
        size = next(steps, len(into))
        return source.readinto(into[:size]) if size else None

    return [chunk for chunk in cut_into_chunks(read_some, Origin()) if chunk]


@pytest.fixture(scope="module", autouse=True)
def _small_chunks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", 16)
        patch.setattr(chunks, "_FIRST_CHUNK_BYTES", 4)
        patch.setattr(chunks, "MAX_MESSAGE_BYTES", 100)
        yield


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("ab\r", max_size=100)), st.booleans(), st.lists(st.integers(0, 9)))
def test_chunks_are_the_input_cut_at_line_ends(lines, has_mark, sizes):
    data = "\n".join(lines).encode()

    found = cut(b"\xef\xbb\xbf" * (has_mark and len(data) < 90) + data, sizes)

    assert b"".join(chunk.data for chunk in found) == data
    assert all(chunk.data.endswith(b"\n") for chunk in found[:-1])
    for number, chunk in enumerate(found):
        assert chunk.origin.first_line == 1 + sum(each.data.count(b"\n") for each in found[:number])
        assert chunk.lines == len(io.BytesIO(chunk.data).readlines())


@pytest.mark.parametrize("sizes", [[], [1] * 300, [3, 0, 50, 0]])
def test_a_line_past_the_limit_is_refused_by_its_number(sizes):
    with pytest.raises(InputError, match="line 3 is longer than the limit"):
        cut(b"a\nb\n" + b"c" * 101 + b"\nd\n", sizes)
