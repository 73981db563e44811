"""Client-side encryption, in the form that a stage with a MASTER_KEY decrypts.

Each file has a random key of its own, under which it is encrypted with AES-CBC. That key, encrypted with
AES-ECB under the master key, travels with the IV in the object's metadata. Snowflake fixes both modes.
"""

import base64
import os
from collections.abc import Iterable, Iterator
from typing import IO

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from target_snowflake.config import Secret

_BLOCK_BYTES = 16
_CHUNK_BYTES = 1 << 20


def encrypt(source: IO[bytes], destination: IO[bytes], master_key: Secret) -> dict[str, str]:
    """Encrypt a chunk at a time, and return the S3 metadata without which the result cannot be read."""
    master = base64.b64decode(master_key.reveal())
    file_key, iv = os.urandom(len(master)), os.urandom(_BLOCK_BYTES)
    chunks = iter(lambda: source.read(_CHUNK_BYTES), b"")
    destination.writelines(_encrypted(chunks, file_key, modes.CBC(iv)))
    wrapped_key = b"".join(_encrypted([file_key], master, modes.ECB()))
    return {"x-amz-key": base64.b64encode(wrapped_key).decode(), "x-amz-iv": base64.b64encode(iv).decode()}


def _encrypted(chunks: Iterable[bytes], key: bytes, mode: modes.CBC | modes.ECB) -> Iterator[bytes]:
    padder = PKCS7(_BLOCK_BYTES * 8).padder()
    encryptor = Cipher(algorithms.AES(key), mode).encryptor()
    for chunk in chunks:
        yield encryptor.update(padder.update(chunk))
    yield encryptor.update(padder.finalize()) + encryptor.finalize()
