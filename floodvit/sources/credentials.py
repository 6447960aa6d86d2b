"""The credentials that a request carries. Each goes only to the host that it is for, and is held only in memory."""

import base64
import netrc
import os
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from floodvit.errors import CredentialError
from floodvit.sources import remote

#: The environment variable that holds a service's bearer token, by the service's hosts.
BEARER_VARIABLES = {
    "*.dataspace.copernicus.eu": "CDSE_ACCESS_TOKEN",
    "*.earthdata.nasa.gov": "EARTHDATA_TOKEN",
    "*.earthdatacloud.nasa.gov": "EARTHDATA_TOKEN",
}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_S3_KEYS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
#: botocore's sources that ask a cloud's metadata address. A role may name that address as its own source.
_METADATA_PROVIDERS = ("iam-role", "container-role", "assume-role")


def authorization(url: str) -> str | None:
    """The Authorization header for a host: from its address, its service's variable, or its own entry in .netrc."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    if login := remote.login_for(url):
        return _basic(unquote(login if ":" in login else f"{login}:"))
    # Anyone may write http:// into an item, and so have a password sent in the clear.
    if parts.scheme != "https" and host not in _LOOPBACK:
        return None
    if token := os.environ.get(_bearer_variable(host), "").strip():
        return f"Bearer {token}"
    if entry := _netrc_entries().get(host):
        user, _, password = entry
        return f"Bearer {password}" if user == "bearer" else _basic(f"{user}:{password}")
    return None


def login_refused(url: str) -> CredentialError:
    host = urlsplit(url).hostname or ""
    cause = "it refused the login or token" if authorization(url) else "it needs a login or a token, and none was found"
    variable = f", or set {name} to a fresh token" if (name := _bearer_variable(host)) else ""
    signing = "A signed address, or catalogue.token_url in a batch, may do instead"
    return CredentialError(
        host, cause, f"Put `machine {host} login NAME password WORD` in ~/.netrc{variable}. {signing}"
    )


def _basic(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _bearer_variable(host: str) -> str:
    return next((name for hosts, name in BEARER_VARIABLES.items() if fnmatch(host, hosts)), "")


def _netrc_entries() -> dict[str, Any]:
    """By host. The entry called ``default`` matches no host here, since it would go to any that an item names."""
    paths = [Path(name)] if (name := os.environ.get("NETRC")) else [Path.home() / ".netrc", Path.home() / "_netrc"]
    path = next(filter(Path.is_file, paths), None)
    try:
        return netrc.netrc(path).hosts if path else {}
    except netrc.NetrcParseError, OSError, UnicodeError:
        # The parser's message quotes the file.
        raise CredentialError(path, "it cannot be read", "Write `machine HOST login NAME password WORD`") from None


class _Account(NamedTuple):
    """The user's S3 settings."""

    keys: Any  #: botocore's credentials, or None
    endpoint: str | None  #: the service that the keys are for; None is AWS
    region: str | None


def s3_request(address: str, region: str | None = None) -> tuple[str, dict[str, str]]:
    """The web address of an ``s3://`` object, and the headers that sign a GET of it.

    ``region`` is where the server has said that the bucket is. With no keys for its service, the request is unsigned.
    """
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.exceptions import BotoCoreError, ClientError

    bucket, _, key = address[len("s3://") :].partition("/")
    access, pays = remote.access_to(address), os.environ.get("AWS_REQUEST_PAYER", "").lower() == "requester"
    if access.requester_pays and not pays:
        remedy = f"To accept the charges, set AWS_REQUEST_PAYER=requester, with {_S3_KEYS}"
        raise CredentialError(f"s3://{bucket}", "whoever reads it pays for the download", remedy)
    try:
        account = _account(_aws_variables())
        keys = account.keys.get_frozen_credentials() if has_s3_keys(access) else None
    except (BotoCoreError, ClientError) as error:
        cause = f"the AWS settings cannot be used ({type(error).__name__})"
        raise CredentialError(f"s3://{bucket}", cause, f"Check {_S3_KEYS}") from None
    if not keys and (access.needs_login or access.requester_pays):
        raise s3_refused(address)
    region = region or access.region or account.region or "us-east-1"
    if endpoint := account.endpoint or access.endpoint:
        root = f"{endpoint.rstrip('/')}/{quote(bucket, safe='')}"
    else:
        root = f"https://s3.{quote(region, safe='')}.amazonaws.com/{quote(bucket, safe='')}"
    request = AWSRequest("GET", f"{root}/{quote(key)}", {"x-amz-request-payer": "requester"} if pays and keys else {})
    if keys:
        S3SigV4Auth(keys, "s3", region).add_auth(request)
    return request.url, dict(request.headers)


def has_s3_keys(access: remote.Access) -> bool:
    """Keys with no endpoint are AWS's, and never go to an endpoint that only an item names."""
    account = _account(_aws_variables())
    return bool(account.keys and (account.endpoint or not access.endpoint))


def s3_refused(address: str) -> CredentialError:
    access, bucket = remote.access_to(address), "/".join(address.split("/")[:3])
    if has_s3_keys(access):
        cause = "it refused the S3 keys"
        remedy = f"Check {_S3_KEYS}. A requester-pays bucket also needs AWS_REQUEST_PAYER=requester"
    else:
        cause, remedy = "it needs S3 keys, and none were found for it", f"Set {_S3_KEYS}"
        if access.endpoint:
            remedy += f", with AWS_ENDPOINT_URL={access.endpoint}"
            if variable := _bearer_variable(urlsplit(access.endpoint).hostname or ""):
                remedy += f"; or set {variable}"
    _account.cache_clear()  # A watch then sees a mended file of keys.
    return CredentialError(bucket, cause, remedy)


def _aws_variables() -> tuple[tuple[str, str], ...]:
    return tuple(pair for pair in os.environ.items() if pair[0].startswith("AWS_"))


@lru_cache(maxsize=1)
def _account(variables: tuple[tuple[str, str], ...]) -> _Account:
    """From the environment and ~/.aws, as the AWS tools and GDAL find them."""
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    given, session = dict(variables), Session()
    try:
        session.set_config_variable("defaults_mode", "legacy")  # "auto" asks the metadata address for the region.
        for name in _METADATA_PROVIDERS:
            session.get_component("credential_provider").remove(name)
        keys = session.get_credentials() if given.get("AWS_NO_SIGN_REQUEST", "").upper() != "YES" else None
        profile, region = session.get_scoped_config(), given.get("AWS_REGION") or session.get_config_variable("region")
    except BotoCoreError as error:
        cause = f"they cannot be used ({type(error).__name__})"
        raise CredentialError("the AWS settings", cause, f"Check {_S3_KEYS}") from None
    endpoint = given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL") or given.get("AWS_S3_ENDPOINT")
    if endpoint and "://" not in endpoint:
        endpoint = f"{'http' if given.get('AWS_HTTPS', '').upper() == 'NO' else 'https'}://{endpoint}"
    return _Account(keys, endpoint or profile.get("endpoint_url"), region)
