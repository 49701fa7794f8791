"""Which values of an agent's dimensions have a regression alert of their own, and what was pooled."""

from typing import Any

from trackrecord.processors.detectors.regression.mix_learning import Pool, in_force
from trackrecord.processors.detectors.regression.regression import Regression
from trackrecord.processors.engine import Agent
from trackrecord.processors.record.baselines import Baselines
from trackrecord.processors.record.effects import UNNAMED
from trackrecord.processors.record.runs import verdict_measure


def coverage(agent: Agent) -> dict[str, dict[str, Any]]:
    """By dimension, for the success rate, as of the last fit. Empty until the baseline is usable."""
    measure = verdict_measure(agent)
    baseline, watch = agent[Baselines].current, agent[Regression].watches.get(measure.name)
    if baseline is None or watch is None or watch.mix is None:
        return {}
    known = in_force(agent, baseline.effects.get(measure.name))
    states = dict.fromkeys(known, "watched") | dict.fromkeys(watch.mix.ignored, "ignored")
    states |= dict.fromkeys(agent.rules.dimensions.unwatched, "unwatched")
    pools = {name: watch.mix.pools.get(name, Pool(0, 0.0)) for name in states}
    return {
        name: {
            "state": state,
            "watched_values": sorted(value for value in known.get(name, ()) if value not in UNNAMED),
            "pooled_values": pools[name].values,
            "pooled_share": pools[name].share,
        }
        for name, state in sorted(states.items())
    }
