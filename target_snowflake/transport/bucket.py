"""The few S3 requests that staging makes. Each runs in its caller's thread."""

import base64
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Any

import boto3
import botocore.config

from target_snowflake.config import Config, Secret
from target_snowflake.errors import ConfigError
from target_snowflake.transport.aws_faults import Action, explain, explaining_faults, not_from_s3

_MAX_KEYS_PER_DELETE = 1000
_TO_UPLOAD = (
    "s3:PutObject under s3_key_prefix, s3:PutObjectAcl too with s3_acl, and kms:GenerateDataKey if the bucket uses KMS"
)
_TO_ARCHIVE = (
    "s3:GetObject under s3_key_prefix, s3:PutObject under archive_load_files_s3_prefix, "
    "and kms:Decrypt and kms:GenerateDataKey if the buckets use KMS"
)
_TO_DELETE = "s3:DeleteObject under s3_key_prefix"


class Bucket:
    def __init__(self, config: Config, name: str) -> None:
        self.name = name
        self._acl = {"ACL": config.s3_acl} if config.s3_acl else {}
        self._secrets = [secret for secret in _keys(config) if secret]
        with explaining_faults(Action("set up the client"), self._secrets):
            self._client = _client(config)

    def put(self, key: str, body: IO[bytes], metadata: Mapping[str, str]) -> None:
        action = Action(f"upload to the bucket {self.name}", _TO_UPLOAD)
        # One request, and not a multipart upload, whose parts would stay behind unseen after a crash.
        self._send(
            action, self._client.put_object, Bucket=self.name, Key=key, Body=body, Metadata=metadata, **self._acl
        )

    def copy(self, key: str, to_bucket: str, to_key: str, metadata: Mapping[str, str]) -> None:
        self._send(
            Action(f"copy to the bucket {to_bucket}", _TO_ARCHIVE),
            self._client.copy_object,
            CopySource={"Bucket": self.name, "Key": key},
            Bucket=to_bucket,
            Key=to_key,
            Metadata=metadata,
            MetadataDirective="REPLACE",
        )

    def delete(self, keys: Sequence[str]) -> None:
        action = Action(f"delete from the bucket {self.name}", _TO_DELETE)
        for start in range(0, len(keys), _MAX_KEYS_PER_DELETE):
            objects = [{"Key": key} for key in keys[start : start + _MAX_KEYS_PER_DELETE]]
            request = {"Objects": objects, "Quiet": True}
            if refusals := self._send(action, self._client.delete_objects, Bucket=self.name, Delete=request).get(
                "Errors"
            ):
                raise explain(action, refusals[0].get("Code", "Unknown"), refusals[0].get("Message", ""), self._secrets)

    def _send(self, action: Action, request: Callable[..., Any], **parameters: object) -> Any:
        with explaining_faults(action, self._secrets):
            reply = request(**parameters)
        # boto3 takes any HTTP 200 for success, even a proxy's web page. S3's own replies have these headers.
        headers = reply["ResponseMetadata"]["HTTPHeaders"]
        if headers.get("content-type", "").startswith("text/html") and not {"etag", "x-amz-request-id"} & set(headers):
            raise not_from_s3(action)
        return reply


def _client(config: Config) -> Any:
    options = botocore.config.Config(connect_timeout=10, max_pool_connections=32, retries={"mode": "standard"})
    if config.s3_endpoint_url:
        # Some S3-compatible stores refuse the CRC checksums that boto3 adds by default.
        options = options.merge(
            botocore.config.Config(
                request_checksum_calculation="when_required", response_checksum_validation="when_required"
            )
        )
    session = _session(config)
    try:
        client = session.client(
            "s3", region_name=config.s3_region_name, endpoint_url=config.s3_endpoint_url, config=options
        )
    except ValueError:
        raise ConfigError(
            "Check that s3_endpoint_url is a whole URL, with https://, and that s3_region_name looks like eu-west-1."
        ) from None
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client


def _session(config: Config) -> Any:
    # Keys win over a profile, as in pipelinewise-target-snowflake.
    key_id, secret, token = _keys(config)
    if key_id and secret:
        return boto3.Session(aws_access_key_id=key_id, aws_secret_access_key=secret, aws_session_token=token)
    return boto3.Session(profile_name=config.aws_profile)


def _keys(config: Config) -> tuple[str | None, str | None, str | None]:
    return (
        _setting_or_variable(config.aws_access_key_id, "AWS_ACCESS_KEY_ID"),
        _setting_or_variable(config.aws_secret_access_key, "AWS_SECRET_ACCESS_KEY"),
        _setting_or_variable(config.aws_session_token, "AWS_SESSION_TOKEN"),
    )


def _setting_or_variable(setting: Secret | None, variable: str) -> str | None:
    return setting.reveal() if setting else os.environ.get(variable)


def _add_md5(request: Any, **_: object) -> None:
    """A bulk delete must carry a checksum, and this is the one that every store knows."""
    if "Content-MD5" not in request.headers:
        digest = hashlib.md5(request.body, usedforsecurity=False).digest()
        request.headers["Content-MD5"] = base64.b64encode(digest).decode()
