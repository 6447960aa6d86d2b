"""Download a file, or a range of its bytes, over HTTP or from S3, going on from wherever the connection broke."""

import json
import logging
import re
import time
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import requests
from urllib3.exceptions import HTTPError, MaxRetryError
from urllib3.util import Retry

from floodvit.errors import CredentialError, InputError, without_secrets
from floodvit.sources import credentials, remote
from floodvit.sources.limits import limited
from floodvit.sources.times import parse_time

#: Three more tries over six seconds, or as Retry-After asks. The count starts again whenever bytes arrive.
RETRY = Retry(3, backoff_factor=1, status_forcelist=(408, 429, 500, 502, 503, 504), retry_after_max=300)
#: Azure answers 409 to a request with no token.
_DENIED = (401, 403, 409)
#: A token is renewed this long before its end, or halfway there. One that states no end is kept for this long.
_RENEWAL_S = 300
_PIECE_BYTES = 2**20
#: By the token service's address: its token, and when to ask for another.
_tokens: dict[str, tuple[str, float]] = {}
#: Where the servers have said that their buckets are.
_regions: dict[str, str] = {}


class Download:
    """The bytes of ``address`` from ``first`` to ``last`` (inclusive; None is the end), in pieces as they arrive."""

    def __init__(self, address: str, first: int = 0, last: int | None = None) -> None:
        self.address, self.position, self.last = address, first, last
        self.headers: Mapping[str, str] = {}
        #: The whole file's length and ETag, once it has answered.
        self.version: tuple[int | None, str | None] | None = None

    def __iter__(self) -> Iterator[bytes]:
        retry = RETRY
        while True:
            start, answer = self.position, None
            try:
                with self._request() as response:
                    if response.status_code not in RETRY.status_forcelist:
                        yield from self._body(response)
                        return
                    answer, reason = response.raw, f"HTTP {response.status_code}"
            except (requests.ConnectionError, requests.Timeout, HTTPError) as error:
                secure = not isinstance(error, requests.exceptions.SSLError)
                reason = "the connection failed" if secure else "no secure connection could be made"
            except requests.RequestException, ValueError:
                # Their words repeat the address, token and all.
                raise self._failure("not a valid address or answer") from None
            try:
                retry = (RETRY if self.position > start else retry).increment("GET", response=answer)
                retry.sleep(answer)
            except MaxRetryError, HTTPError:
                raise self._failure(reason) from None

    def read(self) -> bytes:
        """All of a metadata document."""
        content = b""
        for piece in self:
            content = limited(self.address, content + piece)
        return content

    def _request(self) -> requests.Response:
        """A GET of the bytes that are left, made once more if the token has run out or the bucket is elsewhere."""
        response, bucket = self._get(), urlsplit(self.address).netloc
        region = response.headers.get("x-amz-bucket-region") if remote.is_s3(self.address) else None
        if region and response.status_code >= 300:
            _regions[bucket] = region
        elif response.status_code in _DENIED and (service := self._token_service()):
            _tokens.pop(service.url, None)
        else:
            return response
        response.close()
        return self._get()

    def _get(self) -> requests.Response:
        if remote.is_s3(self.address):
            url, headers = credentials.s3_request(self.address, _regions.get(urlsplit(self.address).netloc))
        else:
            url, headers = remote.reveal(self.address), {}
            if service := self._token_service():
                url += f"?{token_from(service)}"
        if self.position or self.last is not None:
            headers["Range"] = f"bytes={self.position}-{'' if self.last is None else self.last}"
        return _session().get(url, headers=headers, stream=True, timeout=remote.TIMEOUT_S)

    def _token_service(self) -> remote.TokenService | None:
        service, parts = remote.access_to(self.address).tokens, urlsplit(remote.reveal(self.address))
        is_for = service and any(fnmatch(parts.hostname or "", hosts) for hosts in service.hosts)
        return service if is_for and not parts.query else None

    def _body(self, response: requests.Response) -> Iterator[bytes]:
        if response.status_code not in (200, 206):
            raise self._refusal(response)
        self.headers, size = response.headers, response.raw.length_remaining
        sent, end = 0, size
        if response.status_code == 206 or "Content-Range" in self.headers:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", self.headers.get("Content-Range", ""))
            if not span or int(span[1]) > self.position:
                raise self._failure("the server sent other bytes than were asked for")
            sent, size = int(span[1]), int(span[2])
            end = size if self.last is None else min(size, self.last + 1)
        elif self.last is not None and (size is None or size > self.last + 1):
            raise InputError(self.address, "its server does not answer a range request", "Download it first")
        version = size, self.headers.get("ETag")
        if self.version not in (None, version):
            raise InputError(self.address, "it changed while it was being read", "Try again")
        self.version = version
        while piece := response.raw.read1(_PIECE_BYTES):
            # A server that knows no ranges starts again from the beginning.
            new, sent = piece[max(0, self.position - sent) :], sent + len(piece)
            self.position += len(new)
            yield new
        if end is not None and self.position < end:
            raise HTTPError("the answer ended early")

    def _refusal(self, response: requests.Response) -> InputError:
        # S3 answers 400 to a session token that has ended.
        if remote.is_s3(self.address) and response.status_code in (400, *_DENIED):
            return credentials.s3_refused(self.address)
        # An address that came with its own signature is at fault itself, and says nothing of the user's credentials.
        if response.status_code not in _DENIED or remote.reveal(self.address) != self.address:
            return self._failure(f"HTTP {response.status_code}")
        if service := remote.access_to(self.address).tokens:
            host = urlsplit(self.address).hostname
            if self._token_service():
                return CredentialError(host, f"it refused the token from {service.url}", "Check catalogue.token_url")
            return CredentialError(
                host, "it needs a token", "If the catalogue's is for it, add it to catalogue.token_hosts"
            )
        return credentials.login_refused(response.url)

    def _failure(self, reason: str) -> InputError:
        how = "fetched" if self.last is None else "read as a raster by range request"
        return InputError(self.address, f"cannot be {how} ({reason})", remote.REMEDY)


def token_from(service: remote.TokenService) -> str:
    """A query that signs the service's addresses, and has some time left before its ``msft:expiry``."""
    token, renewal = _tokens.get(service.url, ("", 0.0))
    if time.time() < renewal:
        return token
    try:
        answer = json.loads(Download(service.url).read())
        token, expiry = answer["token"].lstrip("?"), parse_time(answer.get("msft:expiry"))
    except InputError, ValueError, LookupError, TypeError, AttributeError:
        raise CredentialError(service.url, "it gave no token", "Check catalogue.token_url") from None
    life_s = expiry.timestamp() - time.time() if expiry else 2 * _RENEWAL_S
    _tokens[service.url] = token, time.time() + max(life_s / 2, life_s - _RENEWAL_S)
    return token


class _Session(requests.Session):
    """Gives each step of a redirect its own host's credentials. NASA's login sets a cookie, which is kept in memory."""

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        for name in list(prepared_request.headers):
            if name.lower().startswith(("authorization", "x-amz-")):
                del prepared_request.headers[name]
        authorize(prepared_request)


def authorize(request: Any) -> Any:
    """Add its own host's login or token to a request that is not yet signed."""
    if "Authorization" not in request.headers and (header := credentials.authorization(request.url)):
        request.headers["Authorization"] = header
    return request


@cache
def _session() -> requests.Session:
    session = _Session()
    # With an `auth` of its own, requests does not send .netrc's default entry to every host.
    session.auth, session.headers["Accept-Encoding"] = authorize, "identity"
    return session


def _drop_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), ()
    return True


# urllib3 logs each address as it was sent, and a Dask worker or a calling program may show its log.
logging.getLogger("urllib3.connectionpool").addFilter(_drop_secrets)
