"""Answers over HTTP, into the real fold: who may give them, and that each acts once and on what was seen."""

import asyncio
import base64
import contextlib
import http.client
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp.test_utils import make_mocked_request

from tests.driver import Driver
from tests.hosting import Hosted
from tests.test_incidents import rounds
from trackrecord.inputs.checking import check
from trackrecord.processors.record.silences import Silences
from trackrecord.processors.views.notices import silenced
from trackrecord.schemas.settings import Settings
from trackrecord.testing import Driver as LedgerDriver
from trackrecord.web.access import require_answerer
from trackrecord.web.answers import RefusedError

TOKEN = "sixteen letters ü"
JSON = {"Content-Type": "application/json"}


class Answered(Hosted):
    """A replay that takes commands, as `demo --serve` does."""

    def __init__(self, driver, **serve):
        super().__init__(driver, self._carry_out, **serve)
        self.driver, self.commands, self.loses_receipts = driver, 0, False

    async def _carry_out(self, commands, patience):
        self.commands += 1
        await asyncio.sleep(0.02)
        self.driver.time += 1
        receipt = self.driver._replay.command(check(dict(commands[0]), "command", self.driver.time))
        return [None if self.loses_receipts else receipt]

    def post(self, answer, headers=JSON, **fields):
        body = {"answer": answer, "id": uuid.uuid4().hex, "by": "ada", "note": "known", **fields}
        with contextlib.closing(http.client.HTTPConnection(self.url.removeprefix("http://"))) as link:
            link.request("POST", "/api/answers", json.dumps(body), headers)
            self.response = response = link.getresponse()
            return response.status, json.load(response)

    def firing(self, kind, **query):
        [alert] = self.get("history", kind=kind, state="firing", **query)["alerts"]
        return {"agent": alert["agent"], "alert_id": alert["alert_id"]}

    def answers(self, kind, **query):
        [alert] = self.get("history", kind=kind, **query)["alerts"]
        return alert["reason"], [(each["action"], each["by"], each["note"]) for each in alert["answers"]]

    def in_force(self):
        return next(each["number"] for each in self.get("baselines")["baselines"] if each["in_force"])


def dropped(name="a", later="10010" * 12, **fields):
    driver = Driver()
    driver.outcomes("1111111110" * 15, agent=name, model_version="m1", tokens=100)
    driver.outcomes(later, agent=name, **{"model_version": "m2", "tokens": 100} | fields)
    return driver


@pytest.fixture
def api():
    with Answered(dropped()) as hosted:
        yield hosted


def test_rejecting_and_then_accepting_are_both_recorded(api):
    alert = api.firing("regression")
    assert api.post("reject", **alert, note="fix it")[1]["state"] == "done"
    assert api.answers("regression") == (None, [("rejected", "ada", "fix it")])
    status, said = api.post("accept", **alert, in_force=0, by="bo")
    assert (status, said["message"].split(",")[0]) == (200, "a is now judged against baseline 1 (m2")
    assert api.answers("regression") == (
        "accepted",
        [("rejected", "ada", "fix it"), ("accepted", "bo", "known")],
    )
    late = {"error": "this alert has resolved meanwhile: bo has accepted its level"}
    assert api.post("accept", **alert, in_force=1) == (409, late)
    assert api.post("silence", **alert, kind="regression", duration_s=60) == (409, late)


def test_a_shift_can_be_accepted_and_not_rejected():
    with Answered(dropped(later="1111111110" * 6, tokens=900)) as api:
        alert = api.firing("shift")
        assert api.post("reject", **alert) == (
            400,
            {"error": "answer: reject does not apply to a shift alert"},
        )
        assert api.post("accept", **alert, in_force=0)[0] == 200
        assert api.answers("shift") == ("accepted", [("accepted", "ada", "known")])
        assert api.get("baselines")["baselines"][0]["mean_tokens"] == 900


def test_a_failing_tool_can_be_accepted():
    driver = Driver(step=10)
    for number, mark in enumerate("1" * 200 + "01" * 20):
        driver.send(type="tool_call", tool="pay", ok=mark == "1", run_id=f"r{number}")
        driver.send(success=True, run_id=f"r{number}")
    with Answered(driver) as api:
        assert api.post("accept", **api.firing("tool_errors"), in_force=0)[0] == 200
        assert api.answers("tool_errors") == ("accepted", [("accepted", "ada", "known")])


def test_a_double_click_acts_once(api):
    promote = {"id": "x" * 16, "agent": "a", "parts": ["m1", "", ""], "in_force": None}
    with ThreadPoolExecutor(3) as pool:
        said = list(pool.map(lambda _: api.post("promote", **promote), range(3)))
    assert said == [api.post("promote", **promote)] * 3
    assert (said[0][1]["state"], api.commands, api.in_force()) == ("done", 1, 1)
    assert api.post("promote", **promote, note="else") == (409, {"error": "id: another answer has had it"})


def test_a_retry_acts_once_when_the_receipt_was_lost_or_the_server_has_restarted(api):
    promote = {"id": "x" * 16, "agent": "a", "parts": ["m1", "", ""], "in_force": None}
    api.loses_receipts = True
    status, said = api.post("promote", **promote)
    assert (status, said["state"]) == (202, "waiting")
    api.loses_receipts = False
    assert api.post("promote", **promote)[1]["state"] == "repeated"
    with Answered(api.driver) as again:
        assert again.post("promote", **promote)[1]["state"] == "repeated"
    assert api.in_force() == 1


def test_an_answer_does_not_replace_a_baseline_that_its_sender_never_saw(api):
    assert api.post("promote", agent="a", parts=["m1", "", ""], in_force=0, by="bo")[0] == 200
    for answer, fields in (
        ("promote", {"agent": "a", "parts": ["m2", "", ""]}),
        ("roll_back", {"agent": "a", "number": 0}),
        ("accept", api.firing("regression")),
    ):
        status, said = api.post(answer, in_force=0, **fields)
        assert (status, api.in_force()) == (409, 1)
        assert said["error"] == (
            "baseline 0 is not the one in force: a now has baseline 1 (m1, 90% of 150 outcomes), "
            "promoted by bo"
        )
    api.source.current = api.driver.fleet()
    assert [api.get("fleet")[name] for name in ("rejected", "declined")] == [3, 3]
    assert api.post("promote", agent="a", in_force=1) == (
        409,
        {"error": "a now runs a named version: choose one"},
    )


def test_the_fold_does_not_take_an_answer_to_one_alert_for_the_next():
    driver = dropped()
    driver.outcomes("1" * 100, model_version="m1")
    driver.outcomes("0" * 40, model_version="m3")
    first, second = driver.pages("firing")
    for action in ("approve_review", "reject_review"):
        assert driver.command(action, alert_id=first.alert_id).startswith("a has no regression firing with")
    assert [each["alert_id"] for each in driver.agent()["active_alerts"]] == [second.alert_id]


def test_a_promotion_that_ends_an_alert_is_its_answer(api):
    api.post("promote", agent="a", parts=["m2", "", ""], in_force=0, note="cheaper")
    assert api.answers("regression") == ("accepted", [("promoted", "ada", "cheaper")])
    api.post("roll_back", agent="a", number=0, in_force=1, by="bo", note="too soon")
    [rollback] = api.get("baselines")["baselines"][-1]["rollbacks"]
    assert (api.in_force(), rollback["by"], rollback["note"]) == (0, "bo", "too soon")


@pytest.mark.parametrize("name", ["a*[1]", "*"])
def test_a_name_that_looks_like_a_pattern_silences_only_itself(name):
    with Answered(dropped(name)) as api:
        assert not api.get("history", kind="regression")["alerts"][0]["of_the_fleet"]
        assert api.post("silence", **api.firing("regression"), kind="regression", duration_s=600)[0] == 200
        itself = api.source.current.itself()
        asked = [(name, "regression"), ("ab1", "regression"), (name, "shift")]
        assert [itself[Silences].mutes(*each) for each in asked] == [True, False, False]


def test_the_metric_does_not_take_an_agent_named_with_a_star_for_all():
    driver = LedgerDriver()
    for name in ("*", "b"):
        driver.outcomes("1", agent=name)
    driver.idle(60)
    driver.send(type="command", action="silence", agent="?", duration_s=600)
    assert silenced(driver.fleet().itself(), driver.time) == [("b", "*")]


def test_an_incident_can_only_be_silenced_and_its_ended_silence_stays_in_the_history():
    driver = Driver()
    rounds(driver, "1" * 30 + "0" * 10, range(5))
    with Answered(driver) as api:
        incident = api.firing("fleet_incident")
        assert api.post("accept", **incident, in_force=None)[0] == 400
        assert api.post("silence", **incident, kind="fleet_incident", duration_s=600)[0] == 200
        assert api.post("end_silence", number=1, by="bo", note="over")[0] == 200
        assert api.post("end_silence", number=1) == (409, {"error": "no active silence has the number 1"})
        given = [("silenced", "ada", "known"), ("silence_ended", "bo", "over")]
        assert api.answers("fleet_incident", search="OVER") == (None, given)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"by": " "}, "promote.by: "),
        ({"note": ""}, "promote.note: "),
        ({"id": "1"}, "promote.id: "),
        ({"since": "soon"}, "since: "),
        ({"action": "forget_agent"}, "promote.action: no such field"),
    ],
)
def test_a_bad_answer_names_its_field(api, fields, says):
    status, said = api.post("promote", agent="a", parts=["m1", "", ""], in_force=0, **fields)
    assert (status, said["error"][: len(says)], api.in_force()) == (400, says, 0)


def test_with_no_token_only_the_dashboards_own_page_may_answer(api):
    alert, port = api.firing("regression"), api.url.rpartition(":")[2]
    for headers in (
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": f"http://localhost:{port}"},
        {"Origin": "null"},
        {"Origin": f"http://rebound.example:{port}", "Host": f"rebound.example:{port}"},
        {"Host": f"rebound.example:{port}"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert api.post("reject", JSON | headers, **alert)[0] == 403
    assert api.post("reject", {"Content-Type": "text/plain"}, **alert)[0] == 415
    assert api.commands == 0
    assert api.post("reject", JSON | {"Origin": api.url, "Sec-Fetch-Site": "same-origin"}, **alert)[0] == 200
    assert api.get("access", origin=api.url)["read_only"] is None
    assert "through a proxy" in api.get("access", origin="https://proxy.example")["read_only"]


def test_with_a_token_what_a_browser_sends_by_itself_does_not_suffice():
    basic = {"Authorization": f"Basic {base64.b64encode(f':{TOKEN}'.encode()).decode()}"}
    with Answered(dropped(), token=TOKEN, private=True) as api:
        alert = api.firing("regression", headers=basic)
        assert api.get("access", basic)["needs_token"]
        assert api.get("access", expect=401)
        for headers in ({}, basic, {"Authorization": "Bearer wrong"}):
            assert api.post("reject", JSON | headers | {"Origin": api.url}, **alert)[0] == 401
            assert api.response.headers["WWW-Authenticate"] == "Bearer"
        assert api.post("reject", JSON | {"Authorization": f"Bearer {TOKEN}".encode()}, **alert)[0] == 200


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"host": "0.0.0.0"}, "beyond loopback"),
        ({"confine_commands": True}, "confine_commands"),
        ({"confine_commands": True, "serve": {"token": TOKEN}}, "confine_commands"),
    ],
)
def test_where_it_is_read_only_it_says_why(settings, says):
    headers = JSON | {"Host": "localhost", "Authorization": f"Bearer {TOKEN}"}
    with pytest.raises(RefusedError, match=says) as refusal:
        require_answerer(make_mocked_request("POST", "/api/answers", headers), Settings(**settings))
    assert refusal.value.status == 403
