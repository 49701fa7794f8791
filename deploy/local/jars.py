"""What Kafka needs in order to run here: a Java that is new enough, and its jars, fetched once by Maven."""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from deploy.local.processes import end, spawn

POM = Path(__file__).with_name("pom.xml")
OLDEST_JAVA = 17
_INSTALL_JAVA = "`apt install default-jre-headless` or `brew install openjdk`"


class KafkaError(RuntimeError):
    """Kafka could not be fetched or started. The message is for a person."""


def java() -> str:
    home = os.environ.get("JAVA_HOME")
    return str(Path(home, "bin", "java")) if home else "java"


def why_unavailable() -> str | None:
    """What to install before Kafka can run here, or None if it can."""
    version = _java_version()
    if version is None:
        return f"Kafka needs Java {OLDEST_JAVA} or newer, and `{java()}` does not run: {_INSTALL_JAVA}"
    if version < OLDEST_JAVA:
        return f"Kafka needs Java {OLDEST_JAVA} or newer, and `{java()}` is Java {version}: {_INSTALL_JAVA}"
    if not _jar_folder().is_dir() and not shutil.which("mvn"):
        return "Maven is needed once, to fetch Kafka's jars: `apt install maven` or `brew install maven`"
    return None


def classpath() -> str:
    """Kafka's class path. The first call on a machine fetches the jars."""
    folder = _jar_folder()
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Two Mavens at once can corrupt the local repository that they share.
        with (folder.parent / "kafka.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                _fetch(folder)
    return str(folder / "*")


def _java_version() -> int | None:
    try:
        banner = subprocess.run([java(), "-version"], capture_output=True, text=True, check=False).stderr
    except OSError:
        return None
    # Java 8 calls itself 1.8.
    found = re.search(r'version "(?:1\.)?(\d+)', banner)
    return int(found[1]) if found else None


def _jar_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    return cache / "trackrecord" / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"


def _fetch(folder: Path) -> None:
    print(f"Fetching Kafka's jars into {folder} (only this once) ...", file=sys.stderr)
    # The folder appears by a rename, so one that exists is complete.
    with tempfile.TemporaryDirectory(prefix="fetching-", dir=folder.parent) as scratch:
        jars = Path(scratch, "jars")
        maven = spawn(
            ["mvn", "-B", "-q", "-f", POM, "dependency:copy-dependencies", f"-DoutputDirectory={jars}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        try:
            output, _ = maven.communicate()
        finally:
            end(maven)
        if maven.returncode:
            raise KafkaError(f"Maven could not fetch Kafka's jars:\n{output}")
        jars.rename(folder)
