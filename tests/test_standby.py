"""A worker that stands by takes over without a restore, and loses or repeats nothing. On a real broker."""

import asyncio
import re

from tests.deployment import eventually
from trackrecord.schemas.settings import Settings
from trackrecord.streams.follower import follower
from trackrecord.streams.kafka.connection import producer
from trackrecord.streams.state import checkpointing

AGENTS = [f"agent-{number}" for number in range(20)]


def outcomes(worker):
    found = re.findall(
        r'^trackrecord_outcomes_total\{agent="(.*?)".* (\S+)$', worker.get("/metrics")[1], re.M
    )
    return {agent: float(count) for agent, count in found}


def test_a_standby_follows_the_checkpoints_and_takes_over_what_came_after_them(deployment):
    deployment.settings |= {"standby": "true", "checkpoint_interval": 2}
    events = [{"agent": agent, "success": True} for agent in AGENTS]
    first, second = deployment.start_worker(), deployment.start_worker()
    eventually(lambda: first.metric("standby_partitions") == second.metric("standby_partitions") == [1])
    deployment.produce(events * 110)
    eventually(lambda: outcomes(first) | outcomes(second) == dict.fromkeys(AGENTS, 110))
    [taken] = first.metric("checkpoints_total")
    eventually(lambda: first.metric("checkpoints_total") > [taken + 1])
    assert 0 < len(outcomes(second)) < len(AGENTS)

    deployment.produce([*events, {"agent": "agent-0"}, {"agent": "agent-4"}])
    before = len(second.log)
    first.kill()
    eventually(lambda: outcomes(second) == dict.fromkeys(AGENTS, 111))
    assert "without a restore" in second.log[before:]
    assert second.metric("standby_partitions") == [0]
    assert "folded otherwise" not in second.log
    second.stop()
    assert {agent["outcomes"] for agent in deployment.report()["agents"].values()} == {111}
    assert len({letter["id"] for letter in deployment.outputs(deployment.topics.dead_letters)}) == 2


def test_a_standby_whose_outputs_differ_from_the_owners_reads_the_checkpoint_again(deployment):
    deployment.settings |= {"standby": "true", "checkpoint_interval": 3_600}
    settings = Settings(broker=deployment.broker, prefix=deployment.prefix)
    workers = [deployment.start_worker(), deployment.start_worker()]
    eventually(lambda: all(len(worker.metric("ledger_backlog_records")) == 1 for worker in workers))

    async def checkpoint(*, unlike):
        """As an owner would, that runs another release."""
        async with follower(settings) as following, producer(settings) as client:
            await following.follow([0])
            position = following.positions[0]
            position.outputs += unlike
            taken = await checkpointing.take(position)
            await checkpointing.write(taken, set(), client, deployment.topics.checkpoints)

    asyncio.run(checkpoint(unlike=False))
    [standby] = eventually(lambda: [w for w in workers if "standing by for ledger partitions [0]" in w.log])
    deployment.produce([{"agent": agent, "success": True} for agent in AGENTS])
    eventually(lambda: sum(len(outcomes(worker)) for worker in workers) == len(AGENTS))
    asyncio.run(checkpoint(unlike=True))
    eventually(lambda: "ledger partition 0 folded otherwise" in standby.log)

    eventually(lambda: standby.metric("standby_partitions") == [1])
    [restored] = standby.metric("restored_records_total")
    next(worker for worker in workers if worker is not standby).kill()
    eventually(lambda: outcomes(standby) == dict.fromkeys(AGENTS, 1) and standby.metric("ready") == [1])
    # At most the last record of each partition, at which Faust starts.
    assert standby.metric("restored_records_total") <= [restored + 2]
