"""The stored form of a checkpoint: which cursor a restore takes, what may be deleted, and large values."""

import random

import pytest

from trackrecord.processors.engine.partition_records import Shared
from trackrecord.schemas.entries import (
    FORMAT,
    UnreadableFormatError,
)
from trackrecord.streams.kafka.layout import RECORD_BYTES
from trackrecord.streams.state.checkpoints import (
    Cursor,
    IncompleteCheckpointError,
    Place,
    agent_records,
    cursor_records,
    latest_cursor,
    load,
    partition_of_key,
    stale,
    value_of_key,
)

PARTITION = 3


def stored(name, offset, state=None, epoch=0):
    return agent_records(PARTITION, name, Place(epoch, offset), state or f"{name}@{offset}".encode())


def checkpoint(offset, epoch=0, **changed_at):
    """A cursor and its records, in the order in which they are written."""
    manifest, records = {}, {}
    for name, at in changed_at.items():
        manifest[name], its = stored(name, at)
        records |= its
    cursor = Cursor("ledger", Place(epoch, offset), Shared(), manifest)
    return cursor, records | cursor_records(PARTITION, cursor)


def without(records, keys):
    return {key: value for key, value in records.items() if key not in keys}


def test_there_is_no_cursor_until_the_first_is_written():
    assert latest_cursor({}, PARTITION) is None
    assert latest_cursor(stored("a", 1)[1], PARTITION) is None


def test_the_highest_cursor_wins_even_if_a_woken_worker_wrote_last():
    newer, its_records = checkpoint(100, a=99)
    _, late_records = checkpoint(9, a=8)
    records = its_records | late_records
    assert latest_cursor(records, PARTITION) == newer
    assert load(records, PARTITION, newer.manifest["a"]) == b"a@99"


def test_a_later_epoch_beats_a_higher_offset():
    moved, records = checkpoint(0, epoch=1, a=40)
    assert latest_cursor(records | checkpoint(50, a=49)[1], PARTITION) == moved


def test_a_checkpoint_cut_off_anywhere_leaves_one_that_is_whole():
    old, records = checkpoint(10, idle=2, busy=9, gone=5)
    new, written = checkpoint(20, idle=2, busy=19, fresh=15)
    for key, value in written.items():
        assert latest_cursor(records, PARTITION) == old
        records[key] = value
    for key in stale(list(records), new):
        assert latest_cursor(records, PARTITION) == new
        del records[key]
    assert records == written


def test_a_cursor_that_lacks_an_agent_is_passed_over():
    old, old_records = checkpoint(10, a=9)
    _, new_records = checkpoint(20, a=19)
    assert latest_cursor(without(old_records | new_records, stored("a", 19)[1]), PARTITION) == old


def test_cursors_with_none_complete_are_not_taken_for_a_fresh_start():
    _, records = checkpoint(10, a=9, b=8)
    with pytest.raises(IncompleteCheckpointError, match="partition 3"):
        latest_cursor(without(records, stored("b", 8)[1]), PARTITION)


def test_a_woken_worker_deletes_nothing_that_its_successor_needs():
    behind, its_records = checkpoint(10, idle=2, busy=9, last=7)
    _, successors = checkpoint(20, idle=2, busy=19, last=10)
    assert stale(its_records | successors, behind) == []


def test_other_bytes_for_the_same_place_get_another_key_and_are_kept():
    cursor, records = checkpoint(10, a=9)
    _, other = stored("a", 9, b"as another release stores it")
    assert other.keys().isdisjoint(records)
    assert stale(records | other, cursor) == []


def test_a_large_value_is_split_and_counts_only_when_whole():
    state = random.Random(1).randbytes(2 * RECORD_BYTES + 1)
    value, parts = stored("a", 19, state)
    cursor = Cursor("ledger", Place(0, 20), Shared(), {"a": value})
    old, records = checkpoint(10, a=9)
    records |= parts | cursor_records(PARTITION, cursor)

    assert len(parts) == 3
    assert max(map(len, parts.values())) == RECORD_BYTES
    assert load(records, PARTITION, latest_cursor(records, PARTITION).manifest["a"]) == state
    for key in parts:
        assert latest_cursor(without(records, [key]), PARTITION) == old
    assert stale(parts, checkpoint(30, a=29)[0]) == list(parts)


def test_a_large_cursor_is_split_and_counts_only_when_whole():
    rules = random.Random(1).randbytes(RECORD_BYTES + 1_000).hex()
    cursor = Cursor("ledger", Place(0, 20), Shared(rules=rules), {})
    parts = cursor_records(PARTITION, cursor)
    old, records = checkpoint(10)
    assert len(parts) > 1
    assert latest_cursor(records | parts, PARTITION) == cursor
    assert latest_cursor(without(records | parts, list(parts)[-1:]), PARTITION) == old


@pytest.mark.parametrize("name", ["cursor", "a/b/0", "", "名前"])
def test_no_name_confuses_a_key(name):
    value, records = stored(name, 7)
    [key] = records
    assert (partition_of_key(key), value_of_key(key)) == (PARTITION, value)
    assert latest_cursor(records, PARTITION) is None


def test_a_newer_format_is_refused():
    with pytest.raises(UnreadableFormatError, match="upgrade"):
        latest_cursor({f"{FORMAT + 1}/laid out otherwise".encode(): b"?"}, PARTITION)
