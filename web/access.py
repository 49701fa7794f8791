"""Who may write. Loopback alone is no guard against a web page in the user's own browser."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

from trackrecord.schemas.settings import Settings
from trackrecord.web.answers import RefusedError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_from_loopback_name(request: web.Request) -> bool:
    """A site that points its own name at 127.0.0.1 would otherwise count as the same origin as ours."""
    try:
        return is_loopback(urlsplit(f"//{request.headers.get('Host', 'localhost')}").hostname or "")
    except ValueError:
        return False


def require_writer(request: web.Request, settings: Settings) -> None:
    if (token := settings.serve.token) is not None:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        wanted = token.get_secret_value().encode()
        if scheme.lower() != "bearer" or not hmac.compare_digest(
            given.strip().encode(errors="replace"), wanted
        ):
            raise RefusedError(
                401, "writes need the header `Authorization: Bearer TOKEN`, with the server's token"
            )
    elif not is_loopback(settings.host):
        raise RefusedError(
            403, "it listens beyond loopback, so writes need a token: set TRACKRECORD_SERVE__TOKEN"
        )
    elif "Origin" in request.headers or not is_from_loopback_name(request):
        raise RefusedError(
            403, "writes from a browser or through a proxy need a token: set TRACKRECORD_SERVE__TOKEN"
        )
