"""The environment that keeps the Snowflake driver and boto3 on this machine."""

import os

ISOLATED = {
    # Both would otherwise ask the clouds' metadata addresses where they run.
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    # Early releases of driver 4 would fetch revocation lists from Snowflake for any TLS connection.
    "SF_OCSP_RESPONSE_CACHE_SERVER_ENABLED": "false",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
