"""The pages on recorded runs of real agents."""

import pytest

from tests.driver import RECEIVED
from trackrecord.inputs.event_files import EventFiles
from trackrecord.schemas.outputs import Alert
from trackrecord.schemas.settings import Settings
from trackrecord.streams.replay import file_entries, replay


def pages_of(path):
    settings, outputs = Settings(), []
    files = EventFiles([str(path)], settings.max_record_bytes, RECEIVED)
    fleet = replay(file_entries(files), settings, RECEIVED, outputs.append)
    assert fleet.counts().accepted and not fleet.counts().processor_errors
    return [output for output in outputs if isinstance(output, Alert) and output.severity != "info"]


def test_the_upgrade_that_regressed_pages_once_and_names_gaia(real_data):
    [page] = pages_of(real_data / "upgrade-regressed.jsonl")
    assert (page.kind, page.severity, page.domain) == ("regression", "critical", "gaia")
    assert "success rate in gaia fell from 73% to " in page.summary
    assert "(model claude-sonnet-4-5 → claude-sonnet-4-6)" in page.summary
    assert page.examples and all(example.startswith("gaia/") for example in page.examples)


@pytest.mark.parametrize("name", ["upgrade-steady.jsonl", "fleet.jsonl", "airline.jsonl"])
def test_agents_that_did_not_get_worse_do_not_page(real_data, name):
    assert [page for page in pages_of(real_data / name) if page.kind != "tool_loop"] == []
