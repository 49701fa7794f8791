"""A checkpoint writes an agent's older ids and runs once, and no worker deletes what another needs."""

import asyncio
import random

import pytest
from msgspec.structs import replace

from tests.driver import START
from trackrecord.processors.engine.repeats import Repeats
from trackrecord.processors.partition import Partition
from trackrecord.processors.record.profiles import together
from trackrecord.processors.record.runs import Runs
from trackrecord.processors.record.version_records import VersionRecords
from trackrecord.schemas.entries import Entry, NewRules, Order, Outcome, Verdict, digest, encode_entry, pack
from trackrecord.schemas.rules import Rules
from trackrecord.streams.state.checkpointing import take
from trackrecord.streams.state.checkpoints import (
    IncompleteCheckpointError,
    Place,
    agent_records,
    latest_cursor,
    load,
    stale,
)
from trackrecord.streams.state.pieces import Piece, pieces_of
from trackrecord.streams.state.position import Position

KINDS = [VersionRecords, Runs]


def record(bodies, received=START):
    return pack([encode_entry(Entry(body, received)) for body in bodies])


def runs(start, stop):
    return [
        Outcome(agent="a", id=digest(f"e{n}"), time=START + n, run_id=name(n), success=True, duration_s=n / 7)
        for n in range(start, stop)
    ]


def of_version(number, start, stop):
    """Forty kinds of work, two hours after the version before."""
    version, time = (f"v{number}", "", ""), START + 7_200 * (number - 20)
    return [
        replace(run, version=version, work=(f"type {n % 40}",), time=time, tokens=n * n)
        for n, run in enumerate(runs(start, stop), start)
    ]


def name(run):
    return digest(str(run)).hex()


def verdict(run, *, success=False):
    return Verdict(agent="a", time=START, run_id=name(run), kind="eval", success=success)


def horizons(**given):
    return NewRules(json=Rules(horizons=given).as_json())


class Worker:
    """A position, and the compacted topic that it checkpoints to."""

    def __init__(self, topic):
        self.topic = topic
        self.position = Position(0, "ledger", Partition(processors=KINDS), Place(0, 0))

    def fold(self, bodies):
        self.position.fold(record(bodies))

    def checkpoint(self, steps=None):
        """Returns the bytes written. It dies after so many `steps`, which are records and tombstones."""
        taken = asyncio.run(take(self.position))
        written = [*taken.agents.items(), *taken.cursor_records.items()]
        self.topic.update(written[:steps])
        if steps is None or steps >= len(written):
            self.position.manifest, self.position.changed = taken.cursor.manifest, {}
            for key in stale(list(self.topic), taken.cursor)[: steps and steps - len(written)]:
                del self.topic[key]
        return sum(len(key) + len(value) for key, value in written)

    def snapshots(self):
        return {key: agent.snapshot() for key, agent in self.position.partition.agents.items()}


def stored(topic):
    cursor = latest_cursor(topic, 0)
    return {key: load(topic, 0, value) for key, value in cursor.manifest.items()}


def test_older_ids_and_runs_are_written_once_and_a_late_verdict_writes_little():
    worker = Worker({})
    worker.fold(runs(0, 5_510))
    whole = worker.checkpoint()
    worker.fold(runs(5_510, 5_520))
    assert (unamended := worker.checkpoint()) < whole / 50
    worker.fold([verdict(1_500), verdict(3_500)])
    assert unamended < worker.checkpoint() < whole / 25
    assert stored(worker.topic) == worker.snapshots()
    # 11 five hundreds of ids, 5 thousands of runs in two halves, 5 blocks, the rest, and the cursor.
    assert len(worker.topic) == 11 + 2 * 5 + 5 + 2


def test_past_the_horizons_a_checkpoint_stays_small_and_old_pieces_are_deleted():
    worker, written = Worker({}), []
    worker.fold([horizons(runs=5_000, ids=5_000), *runs(0, 5_000)])
    whole = worker.checkpoint()
    for start in range(5_000, 7_100, 70):
        worker.fold(runs(start, start + 70))
        written.append(worker.checkpoint())
        assert stored(worker.topic) == worker.snapshots()
        assert len(worker.topic) <= 10 + 2 * 4 + 10 + 2
    assert sum(written) / len(written) < whole / 10


def test_an_earlier_versions_record_is_written_once_and_still_takes_late_runs_and_verdicts():
    worker = Worker({})
    for number in range(20):
        worker.fold(of_version(number, 100 * number, 100 * number + 100))
    worker.checkpoint()
    records = worker.position.partition.agents["a"][VersionRecords].records
    assert [bool(each.packed) for each in records.values()] == [True] * 19 + [False]
    worker.fold(of_version(19, 2_000, 2_001))
    assert worker.checkpoint() < sum(len(each.packed) for each in records.values()) / 3

    worker.fold([verdict(150), *of_version(2, 2_001, 2_004), *of_version(20, 2_004, 2_005)])
    worker.checkpoint()
    assert stored(worker.topic) == worker.snapshots()
    verdicts = [together(records[f"v{n}", "", ""].amended()["success"].values()) for n in range(3)]
    assert [(each.n, each.total) for each in verdicts] == [(100, 100), (100, 99), (103, 103)]


def test_a_cursor_that_lacks_any_piece_is_not_whole():
    worker = Worker({})
    worker.fold(runs(0, 1_100))
    worker.checkpoint()
    pieces = [*worker.position.manifest["a"].all_pieces()]
    assert len(pieces) == 2 + 2 + 1
    for piece in pieces:
        with pytest.raises(IncompleteCheckpointError):
            latest_cursor({k: v for k, v in worker.topic.items() if k not in piece.keys(0)}, 0)


def test_a_piece_is_found_after_bytes_that_only_begin_as_it_does():
    data = bytes(40) + b"piece"
    snapshot = bytes(50) + b"other" + data + data + b"end"
    value, records = agent_records(0, "a", Place(0, 0), snapshot, [Piece(data, "", [b"ie"]), Piece(data)])
    assert load(records, 0, value) == snapshot


def eventful_ledger(draw):
    """Runs, verdicts that change their minds, other horizons, and the same again after a `forget`."""
    ledger = []
    for _ in range(2):
        ledger.append([horizons(runs=1_200, ids=1_100)])
        for start in range(0, 2_600, 130):
            judged = [verdict(max(0, start - draw.choice((5, 150, 900))), success=draw.random() < 0.5)]
            ledger += [
                of_version(start // 260 - (start % 910 == 0), start, start + 130),
                judged * (draw.random() < 0.5),
            ]
            if start == 1_950:
                ledger.append([horizons(runs=draw.choice((300, 5_000)), ids=draw.choice((100, 5_000)))])
        ledger.append([Order(agent="a", time=START, action="forget_agent")])
    return [record(bodies, START + 3_000 + offset) for offset, bodies in enumerate(ledger)]


def test_a_piece_that_has_gone_never_comes_back():
    position, present, gone = Worker({}).position, set(), set()
    for each in eventful_ledger(random.Random(1)):
        position.fold(each)
        now = set()
        if agent := position.partition.agents.get("a"):
            value, _ = agent_records(0, "a", Place(0, 0), agent.snapshot(), [*pieces_of(agent)])
            now = {piece.subject for piece in value.all_pieces()}
        assert not now & gone
        gone, present = gone | (present - now), now
    assert len(gone) > 50


@pytest.mark.parametrize("seed", range(2))
def test_workers_that_overtake_each_other_and_die_in_checkpoints_leave_the_highest_one_whole(seed):
    draw, topic, states = random.Random(seed), {}, {}
    ledger, workers, highest = eventful_ledger(draw), [Worker(topic) for _ in range(3)], Place(0, 0)
    while workers := [each for each in workers if each.position.place.offset < len(ledger)]:
        worker = draw.choice(workers)
        for each in ledger[worker.position.place.offset :][: draw.randint(1, 6)]:
            worker.position.fold(each)
        assert states.setdefault(worker.position.place, worker.snapshots()) == worker.snapshots()
        worker.checkpoint(draw.randint(1, 8) if highest.offset and draw.random() < 0.3 else None)
        cursor = latest_cursor(topic, 0)
        assert cursor.place >= highest
        highest = cursor.place
        assert stored(topic) == states[highest]
        if draw.random() < 0.2:
            position = worker.position
            position.partition = Partition(cursor.shared, KINDS)
            position.place, position.manifest, position.changed = cursor.place, cursor.manifest, {}
            for key, state in stored(topic).items():
                position.partition.load(key, state)


def test_ids_are_remembered_and_forgotten_as_by_a_list_across_restores():
    draw, repeats, known = random.Random(2), Repeats(), {}
    for step in range(4_000):
        key, content = digest(str(draw.randrange(1_500))), draw.randrange(3) * (step > 300)
        differs = content and known.get(key) not in (0, content)
        expected = "new" if key not in known else "conflict" if differs else "repeat"
        assert repeats.recall(Outcome(agent="a", time=0, id=key, content=content), 700, {}) == expected
        known.setdefault(key, content)
        if len(known) > 700:
            del known[next(iter(known))]
        if not step % 97:
            (repeats := repeats.packed()).unpack()
    assert repeats.packed().rows[:8] == next(iter(known))
