"""One Kafka node that lets no client in without a password or a certificate."""

import secrets
import subprocess
from pathlib import Path

from deploy.local.kafka import Cluster, Node
from deploy.local.processes import free_port

SCRAM_MECHANISMS = ("SCRAM-SHA-256", "SCRAM-SHA-512")
SASL_MECHANISMS = ("PLAIN", *SCRAM_MECHANISMS)


class SecuredKafka(Cluster):
    """`addresses` has one listener for each of SASL_SSL, SASL_PLAINTEXT and SSL; `address` is the first.

    `username` and `password` work with every SASL mechanism. SSL requires `client_certificate` and
    `client_key`. All certificates are PEM files signed by `ca_certificate`.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.addresses = {
            "SASL_SSL": self.address,
            "SASL_PLAINTEXT": f"127.0.0.1:{free_port()}",
            "SSL": f"127.0.0.1:{free_port()}",
        }
        self.username = "tester"
        self.password = secrets.token_hex(12)

        certificates = folder.absolute() / "certificates"
        self.ca_certificate, ca_key = _issue(
            certificates, "ca", ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]
        )
        signer = (self.ca_certificate, ca_key)
        self.client_certificate, self.client_key = _issue(
            certificates, "client", ["authorityKeyIdentifier=keyid"], signer
        )
        certificate, key = _issue(
            certificates,
            "broker",
            ["authorityKeyIdentifier=keyid", "subjectAltName=IP:127.0.0.1,DNS:localhost"],
            signer,
        )
        self._keystore = certificates / "keystore.pem"
        self._keystore.write_text(key.read_text() + certificate.read_text())

    def format_arguments(self) -> list[str]:
        user = f"[name={self.username},password={self.password}]"
        return [f"--add-scram={mechanism}={user}" for mechanism in SCRAM_MECHANISMS]

    def listener_properties(self, node: Node) -> dict[str, str]:
        listeners = {**self.addresses, "CONTROLLER": f"127.0.0.1:{node.controller_port}"}
        protocols = [f"{protocol}:{protocol}" for protocol in self.addresses]
        properties = {
            "listeners": ",".join(f"{name}://{address}" for name, address in listeners.items()),
            "listener.security.protocol.map": ",".join([*protocols, "CONTROLLER:PLAINTEXT"]),
            "inter.broker.listener.name": "SSL",
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(self._keystore),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self.ca_certificate),
            "sasl.enabled.mechanisms": ",".join(SASL_MECHANISMS),
        }
        plain = f'plain.PlainLoginModule required user_{self.username}="{self.password}";'
        for listener in ("sasl_ssl", "sasl_plaintext"):
            for mechanism in SASL_MECHANISMS:
                login = plain if mechanism == "PLAIN" else "scram.ScramLoginModule required;"
                name = f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"
                properties[name] = f"org.apache.kafka.common.security.{login}"
        return properties


def _issue(
    folder: Path, name: str, extensions: list[str], signer: tuple[Path, Path] | None = None
) -> tuple[Path, Path]:
    """A new certificate and its key, signed by the certificate and key in `signer`, or else by itself."""
    folder.mkdir(parents=True, exist_ok=True)
    certificate, key, request, config = (folder / f"{name}.{end}" for end in ("pem", "key", "csr", "cnf"))
    # Python 3.13 verifies strictly, and refuses certificates without key identifiers.
    config.write_text("\n".join(["subjectKeyIdentifier=hash", *extensions, ""]))
    _openssl("req", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", "-keyout", key, "-out", request)
    signing = ("-CA", signer[0], "-CAkey", signer[1], "-CAcreateserial") if signer else ("-signkey", key)
    _openssl("x509", "-req", "-sha256", "-in", request, "-extfile", config, *signing, "-out", certificate)
    return certificate, key


def _openssl(*args: str | Path) -> None:
    result = subprocess.run(["openssl", *args], capture_output=True, text=True, check=False)
    if result.returncode:
        raise RuntimeError(f"openssl {args[0]} failed:\n{result.stderr}")
