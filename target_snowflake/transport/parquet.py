"""Parquet files. Their columns hold the same text as CSV would, so no option of the format can change a value."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from target_snowflake.convert.record_batches import Constant, EncodedBlock, RecordBatch
from target_snowflake.transport.file_format import FileFormat, Option

_ROW_GROUP_BYTES = 8 << 20


def field_name(position: int) -> str:
    return f"c{position}"


@dataclass(frozen=True)
class Parquet(FileFormat):
    is_compressed: bool = True

    @property
    def suffix(self) -> str:
        return ".parquet"

    @property
    def inline_options(self) -> dict[str, Option]:
        return {"TYPE": "PARQUET", "NULL_IF": ()}

    def _encode(self, record_batches: Sequence[RecordBatch]) -> list[EncodedBlock]:
        return list(map(_arrow_stream, record_batches))

    def finish(self, spool: Path, file: Path, plain_size: int, checksum: int) -> None:
        import pyarrow.parquet

        groups = _row_groups(spool)
        first = next(groups)
        options = {"compression": "snappy" if self.is_compressed else "none", "use_dictionary": False}
        with pyarrow.parquet.ParquetWriter(file, first.schema, write_statistics=False, **options) as writer:
            for group in chain([first], groups):
                writer.write_table(group)
        spool.unlink()


def _arrow_stream(record_batch: RecordBatch) -> EncodedBlock:
    columns = [
        pa.repeat(pa.scalar(column.text, pa.string()), record_batch.rows)
        if isinstance(column, Constant)
        else column.texts
        for column in record_batch.columns
    ]
    batch = pa.record_batch(columns, names=list(map(field_name, range(len(columns)))))
    if record_batch.keep is not None:
        batch = batch.filter(record_batch.keep)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return EncodedBlock(sink.getvalue().to_pybytes(), batch.num_rows)


def _row_groups(spool: Path) -> Iterator[Any]:
    batches, start = [], 0
    with pa.OSFile(str(spool)) as source:
        while source.tell() < source.size():
            batches += pa.ipc.open_stream(source)
            if source.tell() - start >= _ROW_GROUP_BYTES or source.tell() == source.size():
                yield pa.Table.from_batches(batches)
                batches, start = [], source.tell()
