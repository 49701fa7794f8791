"""The guard on writes, without opening a port beyond loopback."""

import pytest
from aiohttp.test_utils import make_mocked_request

from trackrecord.schemas.settings import Settings
from trackrecord.web.access import require_writer
from trackrecord.web.answers import RefusedError


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "trackrecord.example"])
def test_beyond_loopback_nothing_is_written_without_a_token(host):
    with pytest.raises(RefusedError, match="beyond loopback") as refusal:
        require_writer(make_mocked_request("POST", "/v1/events", {"Host": "localhost"}), Settings(host=host))
    assert refusal.value.status == 403
