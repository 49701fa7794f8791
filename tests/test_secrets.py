"""Secrets planted in errors and arguments reach nothing that trackrecord writes."""

import gzip
import json
from base64 import b64decode

import cramjam

# In pieces, so that no scanner takes them for real ones.
SECRETS = {
    "sk-ant-" + "api03-Zq81xKw0PlantedKey77": "{} was rejected",
    "AKIA" + "PLANTED0EXAMPLE1": "no access for {}",
    "Planted0Bearer1Token2Value3": "401 with Authorization: Bearer {}",
    "plantedUrlPassw0rd": "cannot connect to postgres://app:{}@db.example.com/main",
    "planted.person@example.com": "no mailbox {}",
}


def planted():
    for number, (secret, sentence) in enumerate(SECRETS.items()):
        text, run = sentence.format(secret), {"agent": "a", "run_id": f"r{number}"}
        call = {**run, "type": "tool_call", "tool": "Bash", "target": text, "result": text, "tokens": 5_000}
        yield from [{**call, "ok": False, "error": text, "args": {"command": text, text: 1}}] * 3
        yield {**call, "ok": True, "args": {"command": text, text: 2}}
        yield {
            **run,
            "status": "exception",
            "error": f"Gave up: {text}",
            "description": text,
            "iteration_reason": text,
        }
        yield {**call, "ok": text, "args": {"command": text}}
        yield f'{{"agent": "a", "error": "{text}"'.encode()
        yield {
            "agent": "a",
            "type": "command",
            "action": "promote_baseline",
            "model_version": "none",
            "note": text,
        }


def test_no_topic_table_report_or_log_holds_one(deployment, tmp_path):
    events, topics = list(planted()), deployment.topics
    worker = deployment.worker("--verbose")
    deployment.produce(events, linger_ms=50)
    worker.await_events(len(events))
    written = [worker.get("/metrics")[1].encode()]
    worker.stop()
    deployment.run("state", "export", tmp_path / "state.gz")
    lines = [json.loads(line) for line in gzip.decompress((tmp_path / "state.gz").read_bytes()).splitlines()]
    written += [b64decode(line["state"]) for line in lines if "state" in line]
    for topic in (topics.alerts, topics.patterns, topics.dead_letters, topics.ledger):
        written += [record.value for record in deployment.records(topic)]
    written += [
        bytes(cramjam.zstd.decompress(r.value)) for r in deployment.records(topics.checkpoints) if r.value
    ]
    file = tmp_path / "events.jsonl"
    file.write_bytes(b"\n".join(e if isinstance(e, bytes) else json.dumps(e).encode() for e in events))
    for command in (("report", "--json"), ("lessons",), ("dead-letters",), ("replay", file, "--events", "-")):
        done = deployment.run(*command)
        written.append((done.stdout + done.stderr).encode())
    everything = b"\n".join([*written, worker.log.encode()]).decode(errors="replace").lower()
    assert all(
        kind in everything for kind in ("tool_loop", "token_budget", "dead_letter", "no mailbox [email]")
    )
    assert [secret for secret in SECRETS if secret.lower()[-16:] in everything] == []
