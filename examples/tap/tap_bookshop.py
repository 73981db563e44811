"""A small Singer tap. It sends the changes to a bookshop's stock since its bookmark, and then the new bookmark."""

import argparse
from decimal import Decimal

import singer
from singer.utils import load_json, strptime_to_utc

SCHEMA = {
    "type": "object",
    "properties": {
        "id": {"type": "integer"},
        "title": {"type": "string"},
        "price": {"type": ["null", "number"], "multipleOf": 0.01},
        "tags": {"type": "array", "items": {"type": "string"}},
        "updated_at": {"type": "string", "format": "date-time"},
    },
}

# In order of time. Book 1 comes twice, and its row ends as the later record says.
BOOKS = [
    (1, "Middlemarch", Decimal("12.50"), ["novel"], "2024-05-01T09:00:00Z"),
    (2, "Les Misérables", Decimal("18.10"), ["novel", "french"], "2024-05-01T11:30:00+02:00"),
    (3, "吾輩は猫である", None, [], "2024-05-01T19:00:00+09:00"),
    (1, "Middlemarch", Decimal("9.99"), ["novel", "sale"], "2024-05-02T08:15:00Z"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", help="Not read, since this tap has no settings.")
    parser.add_argument("--state", type=load_json, default={}, help="A file with the STATE to resume from.")
    since = singer.get_bookmark(parser.parse_args().state, "books", "updated_at", "1970-01-01T00:00:00Z")

    singer.write_schema("books", SCHEMA, key_properties=["id"], bookmark_properties=["updated_at"])
    records = [dict(zip(SCHEMA["properties"], book, strict=True)) for book in BOOKS]
    changes = [each for each in records if strptime_to_utc(each["updated_at"]) > strptime_to_utc(since)]
    singer.write_records("books", changes)
    singer.write_state({"bookmarks": {"books": {"updated_at": changes[-1]["updated_at"] if changes else since}}})


if __name__ == "__main__":
    main()
