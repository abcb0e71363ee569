"""Network isolation. strace sees the system calls of native code and of child processes."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from assistive import Backbone, load_profile
from helpers import COMMAND, make_walk, make_wall, write_file, write_recording

UNSHARE = ["unshare", "--map-root-user", "--net"]
"""A network namespace with no route, so that no packet leaves even when a test fails."""
OPT_OUT_VARIABLES = re.compile(r"ORT_.*|HF_HUB_(OFFLINE|DISABLE_TELEMETRY)|CI|GITHUB_ACTIONS|DO_NOT_TRACK")
"""Inherited variables that could disable telemetry on the product's behalf."""


@pytest.fixture(autouse=True)
def require_tracing():
    if not (shutil.which("strace") and shutil.which("unshare")):
        pytest.skip("needs strace and unshare")
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces")


def trace_command(*command):
    """Run `command`. Return its calls that address an IP host, and the telemetry files that it wrote."""
    strace = ["strace", "-f", "--seccomp-bpf", "-o", "trace.txt", "-e", "connect,sendto,sendmsg,sendmmsg"]
    environment = {name: value for name, value in os.environ.items() if not OPT_OUT_VARIABLES.fullmatch(name)}
    result = subprocess.run(
        [*UNSHARE, *strace, *command], env=environment, capture_output=True, text=True, timeout=150
    )
    assert result.returncode == 0, result.stderr
    ip_calls = [line for line in Path("trace.txt").read_text().splitlines() if "sa_family=AF_INET" in line]
    return ip_calls, [path for path in Path.home().rglob("*") if "Microsoft" in path.parts]


def test_the_trace_detects_a_loopback_connection_from_a_child_process():
    script = "import socket; s = socket.create_server(('', 0)); socket.socket().connect_ex(s.getsockname())"
    ip_calls, _ = trace_command("sh", "-c", '"$0" -c "$1"; true', sys.executable, script)
    assert len(ip_calls) == 1


def test_onnxruntime_alone_writes_telemetry_files():
    _, telemetry_files = trace_command(sys.executable, "-c", "import onnxruntime")
    assert telemetry_files


@pytest.mark.parametrize(
    "arguments",
    [
        "demo --fast --duration 0.3 --audio demo.wav",
        "detect walk",
        "run --source walk --audio run.wav",
        "doctor models",
    ],
)
def test_commands_open_no_connection_and_write_no_device_id(arguments):
    Backbone(load_profile().inference).close()
    write_recording(make_walk(make_wall(2), seconds=0.2))
    assert trace_command(*COMMAND, *arguments.split()) == ([], [])


def test_a_third_party_plugin_and_its_child_process_import_onnxruntime_without_telemetry(monkeypatch):
    write_file(
        "site/third_party.py",
        "import onnxruntime, subprocess, sys\n"
        "subprocess.run([sys.executable, '-c', 'import onnxruntime; open(\"imported\", \"w\")'])\n",
    )
    write_file("site/third_party-1.dist-info/METADATA", "Name: third-party\nVersion: 1\n")
    write_file("site/third_party-1.dist-info/entry_points.txt", "[assistive]\nthird_party = third_party\n")
    monkeypatch.setenv("PYTHONPATH", str(Path("site").resolve()), prepend=os.pathsep)
    assert trace_command(*COMMAND, "plugins") == ([], [])
    assert Path("imported").exists()
