import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from deploy.local.processes import end, free_port, spawn

PARENT = """
import time
from deploy.local.processes import spawn
spawn(["sh", "-c", "sleep 30 & echo started; wait"])
time.sleep(30)
"""


def test_child_and_grandchild_die_with_a_parent_that_is_killed():
    root = Path(__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", PARENT], cwd=root, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.kill()
        # All three hold the pipe, so it ends only when all three have.
        assert select.select([parent.stdout], [], [], 10)[0]
        assert parent.stdout.read() == b""


def test_a_child_outlives_the_thread_that_spawned_it():
    with ThreadPoolExecutor() as pool:
        child = pool.submit(spawn, ["sleep", "0.3"]).result()
    assert child.wait() == 0


def test_end_kills_a_child_that_ignores_sigterm():
    with spawn(["sh", "-c", "trap '' TERM; echo deaf; sleep 30"], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        end(child, grace_s=0.1)
    assert child.returncode == -signal.SIGKILL


def test_a_preferred_port_is_given_only_while_free_and_only_once():
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert free_port(port) != port
    assert free_port(port) == port
    assert free_port(port) != port
