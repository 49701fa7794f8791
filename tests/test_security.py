"""TLS and SASL, against a broker that lets nobody in without them."""

import pytest

from tests.deployment import Deployment, eventually


def secured(kafka, prefix, folder, protocol, mechanism=None, **changes):
    security = {}
    if protocol.endswith("SSL"):
        security["ca_file"] = kafka.ca_certificate
    if protocol == "SSL":
        security |= {"cert_file": kafka.client_certificate, "key_file": kafka.client_key}
    if mechanism:
        security |= {"sasl": mechanism, "username": kafka.username, "password": kafka.password}
    settings = {f"security__{name}": value for name, value in (security | changes).items() if value}
    return Deployment(kafka.addresses[protocol], prefix, folder, **settings)


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [
        ("SASL_SSL", "PLAIN"),
        ("SASL_SSL", "SCRAM-SHA-512"),
        ("SASL_PLAINTEXT", "SCRAM-SHA-256"),
        ("SSL", None),
    ],
)
def test_every_client_gets_in_and_no_log_holds_the_password(
    secured_kafka, prefix, tmp_path, protocol, mechanism
):
    with secured(secured_kafka, prefix, tmp_path, protocol, mechanism) as deployment:
        worker = deployment.worker("--verbose")
        deployment.send([{"agent": "a", "success": True}] * 12)
        eventually(lambda: worker.metric("outcomes_total") == [12])
        assert deployment.report()["agents"]["a"]["outcomes"] == 12
        assert "streak" in deployment.run("tail", "patterns", "--no-follow").stdout
        worker.process.terminate()
        assert worker.process.wait(60) == 0
        assert secured_kafka.password not in worker.log


@pytest.mark.parametrize(
    ("protocol", "mechanism", "changes", "cause"),
    [
        ("SASL_SSL", "PLAIN", {"password": "not-the-password"}, "Authentication"),
        ("SASL_SSL", "SCRAM-SHA-256", {"password": "not-the-password"}, "Authentication"),
        ("SASL_SSL", "PLAIN", {"ca_file": None, "tls": "true"}, "certificate verify failed"),
        ("SSL", None, {"cert_file": "missing.pem"}, "cannot use missing.pem"),
        ("SASL_PLAINTEXT", None, {}, "SASL settings"),
    ],
)
def test_a_refusal_names_its_cause(secured_kafka, prefix, tmp_path, protocol, mechanism, changes, cause):
    with secured(secured_kafka, prefix, tmp_path, protocol, mechanism, **changes) as deployment:
        log = deployment.start_worker().failure()
    assert cause in log
    assert "not-the-password" not in log
    assert secured_kafka.password not in log
