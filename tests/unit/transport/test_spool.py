import csv
import gzip
import io
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from target_snowflake.convert.column_groups import whole_column
from target_snowflake.convert.record_batches import Constant, RecordBatch
from target_snowflake.sql_types import Kind
from target_snowflake.transport.csv import Csv
from target_snowflake.transport.parquet import Parquet
from target_snowflake.transport.spool import Spool

BLOCKS = [['a "b"', "c,\nd"], ["e" * 100_000], ["東京", "\\"]]
ROWS = [[text, "7"] for block in BLOCKS for text in block]


def filled(path, file_format, blocks):
    spool = Spool(path, file_format)
    for texts in blocks:
        record_batch = RecordBatch(
            [whole_column(Kind.VARCHAR, pa.array(texts)), Constant(Kind.NUMBER, "7")], len(texts)
        )
        spool.append(*file_format.encode([record_batch]))
    return spool


def written(file_format, folder):
    return filled(folder / "rows", file_format, BLOCKS).finish(folder)


def rows_in(file):
    """gzip checks the length and the checksum."""
    if file.suffix == ".parquet":
        return [list(row.values()) for row in pq.read_table(file).to_pylist()]
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return list(csv.reader(io.StringIO(data.decode())))


def test_blocks_join_into_a_single_gzip_member(tmp_path):
    file = written(Csv(), tmp_path)

    member = zlib.decompressobj(wbits=31)
    text = member.decompress(file.read_bytes()).decode()

    assert (file.name, member.eof, member.unused_data) == ("rows-5.csv.gz", True, b"")
    assert list(csv.reader(io.StringIO(text))) == ROWS


def test_blocks_join_into_one_parquet_file(tmp_path):
    file = written(Parquet(), tmp_path)

    assert list(tmp_path.iterdir()) == [file]
    assert rows_in(file) == ROWS


@pytest.mark.parametrize("own_blocks", [0, 1])
@pytest.mark.parametrize(
    ("file_format", "header"),
    [
        (Csv(), []),
        (Csv(is_gzipped=False), []),
        (Csv(("DB", "UTIL", "CSV"), header_lines=2), [["header"]] * 2),
        (Csv(("DB", "UTIL", "CSV"), header_lines=1, is_gzipped=False), [["header"]]),
        (Parquet(), []),
    ],
)
def test_a_spool_takes_the_rows_of_another_without_its_header(tmp_path, file_format, header, own_blocks):
    spool = filled(tmp_path / "rows", file_format, BLOCKS[:own_blocks])

    spool.append(filled(tmp_path / "later", file_format, BLOCKS[own_blocks:]).take())
    file = spool.finish(tmp_path)

    assert (spool.rows, list(tmp_path.iterdir())) == (len(ROWS), [file])
    assert rows_in(file) == header + ROWS


def test_taken_rows_still_say_that_the_named_format_would_misread_them(tmp_path):
    spool, later = (filled(tmp_path / name, Csv(), BLOCKS[:1]) for name in ("rows", "later"))
    later.append(filled(tmp_path / "misread", Csv(), BLOCKS).take()._replace(would_be_misread=True))

    assert not spool.would_be_misread
    spool.append(later.take())
    assert spool.would_be_misread
