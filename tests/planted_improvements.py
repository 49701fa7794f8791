"""A simulated fleet of noisy but healthy agents, in which ten opportunities can be planted, one an agent."""

import random

RUNS = 150
SETTINGS = {
    "thresholds": [{"measure": "cache_hit", "below": 0.4, "window": "last_10", "least": 10}],
    "improvements": {"practices": [{"name": "lint first", "task_types": ["fix"]}]},
}
PLANTED = {
    "unclear": ("dimension", "clarity"),
    "rereader": ("waste", "repeated_read"),
    "flapper": ("recurring_page", "threshold on cache_hit"),
    "fading": ("quality_trend", "quality"),
    "untested": ("test_coverage", "test_coverage"),
    "tangled": ("coupling", "coupling"),
    "careless": ("missing_practice", "lint first"),
    "redoer": ("iterations", "iterations"),
    "indebted": ("debt", "sql injection"),
    "loner": ("spread", "migrate"),
}
"""Each agent's opportunity, as kind and subject."""


def _within(low, value, high):
    return round(min(high, max(low, value)), 2)


def _healthy(rng):
    task_type = rng.choice(["fix", "fix", "docs", "migrate"])
    practices = ["lint first"] * (rng.random() < 0.9) + ["pairing"] * (rng.random() < 0.3)
    return {
        "success": rng.random() < 0.85,
        "task_type": task_type,
        "quality": rng.gauss(93 if task_type == "migrate" else 84, 6),
        "tokens": round(rng.lognormvariate(9, 0.5)),
        "scores": {name: round(_within(1, rng.gauss(4.1, 0.9), 5)) for name in ("clarity", "safety")},
        "iterations": rng.choices([1, 2, 3, 5], [78, 14, 6, 2])[0],
        "iteration_reason": rng.choice(["tests failed", "lint failed", "unclear task"]),
        "location": f"src/module{rng.randrange(6)}.py",
        "measures": {
            "test_coverage": _within(0, rng.gauss(87, 6), 100),
            "doc_coverage": _within(0, rng.gauss(80, 8), 100),
            "code_complexity": _within(1, rng.gauss(7, 2.5), 50),
            "coupling": _within(0, rng.gauss(0.5, 0.15), 1),
            "cohesion": _within(0, rng.gauss(0.7, 0.15), 1),
            "cache_hit": rng.random() < 0.85,
        },
        "practices": practices + ["dry run"] * (task_type == "migrate"),
        "findings": [{"kind": "naming", "severity": "low", "effort": "low"}] * (rng.random() < 0.1),
    }


def _plant(agent, run, number, rng):
    measures, in_one_module = run["measures"], run["location"] == "src/module0.py"
    if agent == "unclear":
        run["scores"]["clarity"] = round(_within(1, rng.gauss(2.6, 0.9), 5))
    elif agent == "flapper" and number % 30 >= 18:
        measures["cache_hit"] = rng.random() < 0.05
    elif agent == "fading" and number >= RUNS - 30:
        run["quality"] -= 20
    elif agent == "untested" and in_one_module:
        measures["test_coverage"] -= 15
    elif agent == "tangled" and in_one_module:
        measures["coupling"] = _within(0, rng.gauss(0.85, 0.15), 1)
    elif agent == "careless" and rng.random() < 0.7:
        run["practices"] = [name for name in run["practices"] if name != "lint first"]
    elif agent == "redoer" and rng.random() < 0.4:
        run |= {"iterations": rng.randint(3, 5), "iteration_reason": "schema mismatch"}
    elif agent == "indebted" and rng.random() < 0.05:
        run["findings"] = [
            {"kind": "sql injection", "location": "db.py", "severity": "high", "effort": "low"}
        ]
    elif agent == "loner" and run["task_type"] == "migrate":
        run["practices"].remove("dry run")
        run["quality"] -= 10


def events(seed, *, planted):
    rng = random.Random(seed)
    for number in range(RUNS):
        for agent in PLANTED:
            run = _healthy(rng)
            if planted:
                _plant(agent, run, number, rng)
            names = {"agent": agent, "run_id": f"{agent}-{number}"}
            rereads = rng.random() < (0.5 if planted and agent == "rereader" else 0.02)
            for _ in range(rng.randint(3, 5) if rereads else 1):
                yield names | {
                    "type": "tool_call",
                    "tool": "Read",
                    "ok": True,
                    "target": "a.py",
                    "tokens": 900,
                }
            yield names | run | {"quality": _within(0, run["quality"], 100)}
