"""Real Prometheus and Alertmanager on loopback, with the shipped files run faster, and a webhook."""

import json
import os
import re
import shutil
import subprocess
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from deploy.local.processes import end, free_port, spawn

DEPLOY = Path(__file__).parents[1] / "deploy"
FASTER = 30
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400}


def program(*names, package):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is not installed: `apt install {package}`")


def promtool(*args, stdin=None):
    command = [program("promtool", package="prometheus"), *args]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def faster(name):
    """The shipped file, with nothing changed but its durations."""
    return re.sub(
        r"(?:(?<=\[)|(?<=: ))(\d+)([smhd])\b",
        lambda found: f"{int(found[1]) * _SECONDS[found[2]] * 1_000 // FASTER}ms",
        (DEPLOY / name).read_text(),
    )


class Monitoring(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._prometheus = program("prometheus", package="prometheus")
        self._alertmanager = program(
            "prometheus-alertmanager", "alertmanager", package="prometheus-alertmanager"
        )
        self._port, self._alertmanager_port = free_port(), free_port()
        self.notifications = []

    def start(self, workers, servers):
        folder, address = self._folder, f"127.0.0.1:{self._alertmanager_port}"
        (folder / "alertmanager.yml").write_text(faster("alertmanager/alertmanager.yml"))
        script = shutil.copy(DEPLOY / "alertmanager" / "start.sh", folder)
        self._run(
            "alertmanager",
            [
                "sh",
                script,
                self._alertmanager,
                f"--web.listen-address={address}",
                "--cluster.listen-address=",
            ],
            f"--storage.path={folder / 'alerts'}",
            PAGER_WEBHOOK_URL=self._webhook(),
            TMPDIR=str(folder),
        )
        (folder / "rules.yml").write_text(faster("prometheus/rules.yml"))
        config = yaml.safe_load(faster("prometheus/prometheus.yml"))
        config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [address]}]
        for job, services in zip(config["scrape_configs"], (workers, servers), strict=True):
            job.pop("dns_sd_configs", None)
            job["static_configs"] = [{"targets": [f"127.0.0.1:{each.port}" for each in services]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self._run(
            "prometheus",
            [self._prometheus, f"--web.listen-address=127.0.0.1:{self._port}"],
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'series'}",
        )

    def _run(self, name, command, *flags, **variables):
        with (self._folder / f"{name}.log").open("wb") as log:
            self.callback(end, spawn([*command, *flags], stdout=log, stderr=log, env=os.environ | variables))

    def _webhook(self):
        received = self.notifications

        class Pager(BaseHTTPRequestHandler):
            def do_POST(self):
                assert self.path == "/pager?key=a'b&team=c"
                received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_):
                pass

        server = self.enter_context(HTTPServer(("127.0.0.1", 0), Pager))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/pager?key=a'b&team=c"

    def logs(self):
        tails = [
            (self._folder / f"{name}.log").read_text()[-1_000:] for name in ("prometheus", "alertmanager")
        ]
        return f"{self.notifications} {tails}"

    def pages(self, agent):
        return [each for each in self.notifications if each["groupLabels"].get("agent") == agent]

    def ask(self, path, **parameters):
        return _get(self._port, f"/api/v1/{path}?{urlencode(parameters)}")["data"]

    def query(self, query):
        return self.ask("query", query=query)["result"]

    def alerts(self, **parameters):
        """Those that Alertmanager holds."""
        return _get(self._alertmanager_port, f"/api/v2/alerts?{urlencode(parameters)}")


def _get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read()
        assert response.status == 200, (path, body)
        return json.loads(body)
