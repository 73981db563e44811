"""Results as a real account sends large ones: some rows in the reply and the rest in a chunk, as JSON or as Arrow."""

import base64
import json

import pyarrow as pa
import pytest

from target_snowflake.errors import WarehouseError
from tests.support.faults import WEB_PAGE
from tests.unit.login.conftest import ONE_ROW

pytestmark = pytest.mark.both_drivers


def as_arrow(values):
    metadata = {"logicalType": "TEXT", "charLength": "9", "byteLength": "9"}
    schema = pa.schema([pa.field("status", pa.string(), metadata=metadata)])
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        writer.write_table(pa.table([values], schema=schema))
    return sink.getvalue().to_pybytes()


@pytest.fixture(params=["json", "arrow"])
def fetch(request, server, log_in):
    def fetch(inline, chunked, *, chunk_reply=None):
        data = ONE_ROW | {"queryResultFormat": request.param, "total": len(inline + chunked), "returned": len(inline)}
        if request.param == "json":
            data["rowset"], content = [[it] for it in inline], json.dumps([[it] for it in chunked])[1:-1].encode()
        else:
            del data["rowset"]
            data["rowsetBase64"] = base64.b64encode(as_arrow(inline)).decode() if inline else ""
            content = as_arrow(chunked)
        if chunked:
            sizes = {"rowCount": len(chunked), "uncompressedSize": len(content), "compressedSize": len(content)}
            data |= {"chunks": [{"url": f"{server.url}/chunk", **sizes}], "chunkHeaders": {}}
        server.replies |= {"query-request": {"success": True, "data": data}, "/chunk": chunk_reply or (200, content)}
        return [row["status"] for row in log_in(password="p").execute("SELECT 1")]

    return fetch


@pytest.mark.parametrize(("inline", "chunked"), [([], []), (["a"], []), ([], ["b"]), (["a", "b"], ["c"])])
def test_every_row_is_read(fetch, inline, chunked):
    assert fetch(inline, chunked) == inline + chunked


@pytest.mark.parametrize("inline", [[], ["a", "b"]])
@pytest.mark.parametrize("reply", [(200, WEB_PAGE), (200, b""), (403, WEB_PAGE)], ids=["page", "empty", "403"])
def test_a_chunk_that_does_not_arrive_is_a_transient_error_and_never_fewer_rows(fetch, inline, reply):
    with pytest.raises(WarehouseError) as raised:
        fetch(inline, ["c"], chunk_reply=reply)
    assert raised.value.transient
