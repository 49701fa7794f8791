"""Masking hides secrets, wherever the cut falls, and leaves ordinary errors as they are."""

import json
import random

import pytest

from trackrecord.inputs.masking import mask

# Keys are put together here so that no scanner takes them for real.
BODY = "Zq7Xw9" * 6
KEYS = [
    *(prefix + BODY for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "AIza", "ya29.", "ghp_", "ghs_")),
    *(prefix + BODY for prefix in ("github_pat_", "glpat-", "xoxb-", "sk_live_", "whsec_", "hf_", "gsk_")),
    *(prefix + BODY for prefix in ("GOCSPX-", "hooks.slack.com/services/", "r8_", "npm_", "pypi-AgE")),
    "SG." + BODY + "." + BODY,
    "AKIA" + "ZQ7X" * 4,
    "eyJ" + BODY + ".eyJ" + BODY + "." + BODY,
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA " + "PRIVATE KEY-----",
]
# Each § stands for a secret that has no telling shape of its own.
PLACES = [
    "password=§ refused",
    "DB_PASSWORD: § refused",
    "AWS_SECRET_ACCESS_KEY = § next",
    "login(user='a', passwd='§')",
    "connect(api_key=§, retries=3)",
    "Server=db;Pwd=§;Port=1",
    "deploy --api-key § --force",
    "deploy --token=§ --force",
    "curl -u admin:§ localhost",
    "GET /v1?key=§&page=2",
    "GET /v1?a=1&access_token=§&page=2",
    "using token: § failed",
    "password: § token: §",
    "Authorization: Bearer § refused",
    "authorization: Basic §",
    "sent Bearer § twice",
    "sent Basic § twice",
    "Cookie: §\nHost: a",
    "postgres://app:§@db.example.com:5432/x",
    "redis://:§@cache",
    "postgres://app:§",
    '{"apiKey": "§", "tokens": 512}',
    '{"secret":§,"n":1}',
    '{"headers": {"Authorization": "Bearer §"}}',
    "{'client_secret': '§'}",
    '{"agent": "a", "password": "§',
]
ORDINARY = [
    "",
    '{"tokens": 512, "token_count": 3, "password": null, "secret": ""}',
    "max_tokens=4096",
    "Unexpected token: }",
    "SyntaxError: Unexpected token: else",
    "task-1234 and task-0123456789abcdef0123456789 failed",
    "pkg@1.2.3, @scope/pkg@2.0.0-beta.rc, pkg@latest and logo@2x.png",
    "/usr/lib/python3/site-packages/auth/token.py:12: in refresh",
    "/etc/passwd: permission denied",
    "PWD=/srv/app",
    "git@example.com:org/repo.git",
    "cannot reach http://localhost:8080/v1/@me or http://[::1]:9092",
    "Bearer token is missing; Basic authentication failed",
    "KeyError: 'api_key'",
    "--token is required",
    "hf_hub_download failed for sk-learn",
    "Error: payment method certificate_1234567 not found",
]


@pytest.mark.parametrize("key", KEYS, ids=range(len(KEYS)))
def test_a_key_is_known_by_its_shape(key):
    assert mask(f"refused {key} today", 500) == "refused [secret] today"
    assert mask(json.dumps(f"refused\n{key}"), 500) == '"refused\\n[secret]"'


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_known_by_its_place(place):
    assert mask(place.replace("§", "Zq7Xw9Zq"), 500) == place.replace("§", "[secret]")


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("password", ["two words", 'a "quoted", word', "ends in \\"])
def test_json_inside_json(password, depth):
    def nested(value):
        text = json.dumps({"password": value, "tokens": 512})
        for _ in range(depth - 1):
            text = json.dumps({"args": text})
        return text

    assert mask(nested(password), 500) == nested("[secret]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("no user ana.b+x@mail.example.org.", "no user [email]."),
        ("GET /u?who=ana%40example.org", "GET /u?who=[email]"),
        ('{"api_keys": ["a]b", "c"], "n": 1}', '{"api_keys": [secret], "n": 1}'),
        ("password=a&b,c;d next", "password=[secret] next"),
        ("amqp://app:p@ss@queue/x", "amqp://app:[secret]@queue/x"),
        ("amqp://app:p/ss@queue/x", "amqp://app:[secret]@queue/x"),
    ],
)
def test_addresses_lists_and_punctuation(text, expected):
    assert mask(text, 500) == expected


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_errors_are_left_alone(text):
    assert mask(text, 500) == text


@pytest.mark.parametrize(("limit", "expected"), [(6, "abcdef"), (5, "abcd…"), (1, "…"), (0, "")])
def test_the_cut(limit, expected):
    assert mask("abcdef", limit) == expected


def test_a_placeholder_is_never_cut_in_half():
    assert mask("password=a", 12) == "password=…"


@pytest.mark.parametrize("tail", ["", " and so on" * 100], ids=["short", "long"])
def test_no_cut_shows_the_start_of_a_secret(tail):
    texts = [*KEYS, "Zq7@example.org", *(place.replace("§", BODY) for place in PLACES if place[-1] != "§")]
    for text in [*texts, f"postgres://app:{BODY * 50}@db"]:
        for limit in range(1, 90):
            assert "Z" not in mask(f"failed {text}{tail}", limit)


def test_shortening_one_secret_does_not_uncover_the_next():
    for length in range(100, 600):
        assert "Z" not in mask(f"password={'x' * length} Zq7Xw9@example.org", 100)


def test_any_text_gives_a_result_that_fits_and_is_stable():
    generator = random.Random(1)
    parts = [*PLACES, *ORDINARY, *KEYS, *"\"'\\ :=@[]{}…\n\ud800", "[secret]", "token", "a@b.co"]
    for _ in range(3000):
        text = "".join(part[: generator.randint(1, 60)] for part in generator.choices(parts, k=6))
        limit = generator.randint(1, 200)
        masked = mask(text, limit)
        assert len(masked) <= limit
        assert mask(masked, limit) == masked


@pytest.mark.parametrize(
    "unit", ["a", "a@", "a.", "\\", "token=", "token=[", 'token="', "://a:", "sk-", "eyJ", "Basic Aaa", "-u "]
)
def test_repetitive_text_is_masked_without_backtracking_for_ever(unit):
    assert len(mask("password @ " + unit * 300_000, 200_000)) <= 200_000
