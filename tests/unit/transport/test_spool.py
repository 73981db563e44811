import csv
import io
import zlib

import pyarrow as pa
import pyarrow.parquet as pq

from target_snowflake.convert.column_groups import whole_column
from target_snowflake.convert.record_batches import Constant, RecordBatch
from target_snowflake.sql_types import Kind
from target_snowflake.transport.csv import Csv
from target_snowflake.transport.parquet import Parquet
from target_snowflake.transport.spool import Spool

BLOCKS = [['a "b"', "c,\nd"], ["e" * 100_000], ["東京", "\\"]]
ROWS = [[text, "7"] for block in BLOCKS for text in block]


def written(file_format, folder):
    spool = Spool(folder / "rows", file_format)
    for texts in BLOCKS:
        record_batch = RecordBatch(
            [whole_column(Kind.VARCHAR, pa.array(texts)), Constant(Kind.NUMBER, "7")], len(texts)
        )
        spool.append(*file_format.encode([record_batch]))
    return spool.finish()


def test_blocks_join_into_a_single_gzip_member(tmp_path):
    file = written(Csv(), tmp_path)

    member = zlib.decompressobj(wbits=31)
    text = member.decompress(file.read_bytes()).decode()

    assert (file.name, member.eof, member.unused_data) == ("rows-5.csv.gz", True, b"")
    assert list(csv.reader(io.StringIO(text))) == ROWS


def test_blocks_join_into_one_parquet_file(tmp_path):
    file = written(Parquet(), tmp_path)

    assert list(tmp_path.iterdir()) == [file]
    assert [list(row.values()) for row in pq.read_table(file).to_pylist()] == ROWS
