import base64
import os
import subprocess
import tracemalloc

import pytest

from target_snowflake.config import Secret
from target_snowflake.errors import ConfigError
from target_snowflake.transport import Provenance
from target_snowflake.transport.encryption import encrypt

MASTER_KEY = base64.b64encode(bytes(range(32))).decode()


def keys(s3, bucket):
    return [item["Key"] for item in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]


def decrypted_by_openssl(stored, master_key):
    def decrypt(data, key, mode, *options):
        command = ["openssl", "enc", "-d", f"-aes-{len(key) * 8}-{mode}", "-K", key.hex(), *options]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    wrapped_key, iv = (base64.b64decode(stored["Metadata"][name]) for name in ("x-amz-key", "x-amz-iv"))
    file_key = decrypt(wrapped_key, base64.b64decode(master_key), "ecb")
    return decrypt(stored["Body"].read(), file_key, "cbc", "-iv", iv.hex())


@pytest.mark.parametrize(
    ("stage_path", "prefix", "key", "location", "name"),
    [
        ("", None, "run1/{}", '@"UTIL"."S3"/run1/', "{}"),
        ("/", "loads/", "loads/run1/{}", '@"UTIL"."S3"/loads/run1/', "{}"),
        ("", "loads_", "loads_run1/{}", '@"UTIL"."S3"/loads_run1/', "{}"),
        ("", "bob's loads/", "bob's loads/run1/{}", "'@\"UTIL\".\"S3\"/bob''s loads/run1/'", "{}"),
        ("/lake/", "lake/in/", "lake/in/run1/{}", '@"UTIL"."S3"/in/run1/', "{}"),
        ("/lake/", None, "lake/run1/{}", '@"UTIL"."S3"/run1/', "{}"),
        ("/lake", "lake/in/", "lake/in/run1/{}", '@"UTIL"."S3"', "/in/run1/{}"),
        ("/lake", None, "lake/run1/{}", '@"UTIL"."S3"', "/run1/{}"),
    ],
)
def test_a_file_lands_where_the_stage_finds_it(s3_stage, s3, bucket, file, stage_path, prefix, key, location, name):
    stage = s3_stage({"UTIL.S3": f"s3://{bucket}{stage_path}"}, s3_key_prefix=prefix)
    stage.upload(None, [file])
    assert s3.get_object(Bucket=bucket, Key=key.format(file.name))["Body"].read() == file.read_bytes()
    assert stage.locate([file.name]) == (location, (name.format(file.name),))


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (None, "UTIL.S3 does not exist"),
        ("", "is internal"),
        ("s3://another/", "but s3_bucket is"),
        ("s3://{}/lake/", "Set s3_key_prefix to 'lake/'"),
    ],
)
def test_a_stage_that_would_see_nothing_is_refused(s3_stage, bucket, url, words):
    with pytest.raises(ConfigError, match=words):
        s3_stage({} if url is None else {"UTIL.S3": url.format(bucket)}, s3_key_prefix="loads/")


@pytest.mark.parametrize(
    ("master_key", "stage_object", "used"),
    [(MASTER_KEY, "util.cse", "CSE"), (MASTER_KEY, "cse", "CSE"), (MASTER_KEY, "gone", "S3"), (None, "cse", "S3")],
)
def test_encrypted_files_load_through_their_own_stage_if_there_is_one(
    s3_stage, bucket, file, master_key, stage_object, used
):
    stage = s3_stage(
        dict.fromkeys(["UTIL.S3", "UTIL.CSE"], f"s3://{bucket}/"),
        client_side_encryption_master_key=master_key,
        client_side_encryption_stage_object=stage_object,
    )
    assert stage.locate([file.name]).location == f'@"UTIL"."{used}"/run1/'


@pytest.mark.parametrize(("key_bytes", "size"), [(16, 0), (32, 32), (32, 2**20 + 1)])
def test_openssl_decrypts_what_is_stored(s3_stage, s3, bucket, file, key_bytes, size):
    master_key = base64.b64encode(os.urandom(key_bytes)).decode()
    file.write_bytes(os.urandom(size))
    s3_stage(client_side_encryption_master_key=master_key).upload(None, [file])
    stored = s3.get_object(Bucket=bucket, Key=f"run1/{file.name}")
    assert decrypted_by_openssl(stored, master_key) == file.read_bytes()
    assert list(file.parent.iterdir()) == [file]


def test_encryption_takes_little_memory(file):
    os.truncate(file, 32 * 2**20)
    with file.open("rb") as source, open(os.devnull, "wb") as sink:  # noqa: PTH123
        tracemalloc.start()
        encrypt(source, sink, Secret(MASTER_KEY))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 8 * 2**20


def test_a_file_is_known_by_its_name_and_uploaded_once(s3_stage, s3, bucket, file):
    stage = s3_stage(client_side_encryption_master_key=MASTER_KEY)
    stage.upload(None, [file])
    first = s3.head_object(Bucket=bucket, Key=f"run1/{file.name}")["ETag"]
    (file.parent / "load").mkdir()
    stage.upload(None, [file.rename(file.parent / "load" / file.name)])
    assert s3.head_object(Bucket=bucket, Key=f"run1/{file.name}")["ETag"] == first


def test_discard_and_close_remove_only_their_own_files(s3_stage, s3, bucket, file):
    s3.put_object(Bucket=bucket, Key="run10/theirs")
    longer = file.with_name(f"{file.name}.gz")
    longer.hardlink_to(file)
    stage = s3_stage()
    stage.upload(None, [file, longer])
    stage.discard(None, [file.name])
    assert keys(s3, bucket) == [f"run1/{longer.name}", "run10/theirs"]
    stage.close(None)
    assert keys(s3, bucket) == ["run10/theirs"]


def archive(stage, file, provenance):
    stage.upload(None, [file])
    stage.archive(file.name, provenance)
    stage.close(None)


def test_nothing_is_archived_unless_asked(s3_stage, s3, bucket, file):
    archive(s3_stage(), file, Provenance("t"))
    assert keys(s3, bucket) == []


def test_an_archived_file_has_the_key_and_metadata_that_pipelinewise_gives(s3_stage, s3, bucket, file):
    archive(s3_stage(archive_load_files=True, tap_id="shop"), file, Provenance("public-orders", "id", "1", "5"))
    assert s3.head_object(Bucket=bucket, Key=f"archive/shop/orders/{file.name}")["Metadata"] == {
        "tap": "shop",
        "schema": "public",
        "table": "orders",
        "archived-by": "pipelinewise_target_snowflake",
        "incremental-key": "id",
        "incremental-key-min": "1",
        "incremental-key-max": "5",
    }


def test_an_encrypted_copy_in_another_bucket_can_be_decrypted(s3_stage, s3, bucket, file):
    s3.create_bucket(Bucket=f"{bucket}-cold")
    stage = s3_stage(
        archive_load_files=True,
        archive_load_files_s3_bucket=f"{bucket}-cold",
        archive_load_files_s3_prefix="kept",
        tap_id="shop",
        client_side_encryption_master_key=MASTER_KEY,
    )
    archive(stage, file, Provenance("orders"))
    stored = s3.get_object(Bucket=f"{bucket}-cold", Key=f"kept/shop/orders/{file.name}")
    assert decrypted_by_openssl(stored, MASTER_KEY) == file.read_bytes()


def test_awkward_names_stay_in_their_folders_and_fit_the_metadata(s3_stage, s3, bucket, file):
    archive(s3_stage(archive_load_files=True, tap_id=".."), file, Provenance("../é\r\n", "k", "a b", "z" * 3000))
    (key,) = keys(s3, bucket)
    metadata = s3.head_object(Bucket=bucket, Key=key)["Metadata"]
    assert key == f"archive/_/.._é__/{file.name}"
    assert (metadata["table"], metadata["incremental-key-min"]) == ("../%C3%A9%0D%0A", "a b")
    assert "incremental-key-max" not in metadata
