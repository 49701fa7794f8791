"""Windows, streaks and signals as their rules state them: slow, from the whole stream, sharing no code."""

from fractions import Fraction

import numpy as np

DAY = 86_400
SPANS = {"5m": 300, "1h": 3_600, "24h": DAY, "30d": 30 * DAY}
AMOUNTS = ("duration_s", "tokens", "cost_usd")


def placed(events, received):
    """Adds each event's `verdict` and `history`, and gives one from the far future the agent's clock."""
    rows, newest = [], None
    for event in events:
        time = newest if event["time"] > received + 300 else event["time"]
        newest = time if newest is None else max(newest, time)
        verdict = event.get("success")
        if verdict is None and event["status"] not in ("cancelled", "unknown"):
            verdict = event["status"] == "success"
        rows.append({**event, "time": time, "verdict": verdict, "history": newest - time > DAY})
    return rows


def wilson(successes, n):
    """The two rates from which the observed one is 1.96 standard errors away."""
    z2, rate = 1.959964**2, successes / n
    return sorted(np.roots([1 + z2 / n, -(2 * rate + z2 / n), rate**2]).real)


def figures(rows):
    verdicts = np.array([row["verdict"] for row in rows if row["verdict"] is not None], dtype=bool)
    result = {
        "outcomes": len(rows),
        "successes": int(verdicts.sum()),
        "failures": int((~verdicts).sum()),
        "success_rate": verdicts.mean() if verdicts.size else None,
    }
    for name in (*AMOUNTS, "quality"):
        values = [row[name] for row in rows if name in row]
        result[f"mean_{name}"] = np.mean(values) if values else None
    return result


def last(rows, count):
    return [rows[place] for place in np.argsort([row["time"] for row in rows], kind="stable")[-count:]]


def window(rows, span, now, outcomes):
    """The newest `outcomes` rows, if an edge rounded by at most 1/24 of the span can give that many."""
    ages = now - np.array([row["time"] for row in rows])
    assert (ages <= span * 23 / 24).sum() <= outcomes <= (ages <= span * 25 / 24).sum()
    return last(rows, outcomes) if outcomes else []


def streak(rows):
    verdicts = np.array([r["verdict"] for r in rows if r["verdict"] is not None and not r["history"]], int)
    series = 0
    if verdicts.size:
        breaks = np.flatnonzero(verdicts != verdicts[-1])
        series = (verdicts.size - 1 - breaks[-1] if breaks.size else verdicts.size) * (2 * verdicts[-1] - 1)
    verdicts = verdicts[-20:]
    if verdicts.size < 10:
        return {"state": "unknown", "trend": None, "series": series}
    older, newer = np.split(verdicts, [verdicts.size // 2])
    trend = Fraction(int(newer.sum()), newer.size) - Fraction(int(older.sum()), older.size)
    state = "hot" if trend > Fraction(1, 5) else "cold" if trend < -Fraction(1, 5) else "steady"
    return {"state": state, "trend": float(trend), "series": series}


def signals(rows):
    """Each signal as (run id, kind, metric). Values are whole hundredths, so integers keep this exact."""
    found = set()
    for metric in (*AMOUNTS, "quality"):
        known = [row for row in rows if metric in row and not row["history"]]
        values = np.array([round(row[metric] * 100) for row in known], dtype=object)
        for place, (row, x) in enumerate(zip(known, values, strict=True)):
            before = values[max(0, place - 50) : place]
            if (n := before.size) < 5:
                continue
            # (x − mean)² > 4 s², multiplied through by n² (n − 1).
            if (n * x - before.sum()) ** 2 * (n - 1) > 4 * ((n * before - before.sum()) ** 2).sum():
                found.add((row["run_id"], "anomaly", metric))
            if metric != "quality" and 10 * x > 3 * before[-5:].sum():
                found.add((row["run_id"], "moving_average", metric))
    return found
