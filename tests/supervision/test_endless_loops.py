"""A threaded plugin in an endless Python loop is cancelled and replaced, and delays no warning or exit."""

import itertools
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial

import pytest

import assistive
from assistive import Engine, Frame, Outputs, load_profile
from assistive.plugin_api.registry import Registry
from assistive.runtime.session import SWITCH_INTERVAL_S
from assistive.simulator import simulate
from assistive.supervision.camera import CameraSupervisor
from assistive.supervision.peripherals import Peripherals
from assistive.supervision.supervisor import POLICIES
from assistive.supervision.threads import DaemonExecutor, JobCancelled
from helpers import DEPTH_ONLY, make_walk, make_wall, write_file
from rig import wait_until


def loop_forever(*_):
    while True:
        pass


def count_threads(name):
    return sum(thread.name == name for thread in threading.enumerate())


@pytest.fixture(autouse=True)
def live_run_with_short_timeouts(monkeypatch):
    for name in ("threaded camera", "threaded peripheral"):
        monkeypatch.setitem(POLICIES, name, POLICIES[name]._replace(startup_timeout_s=0.5, timeout_s=0.5))
    monkeypatch.setitem(POLICIES, "quick detector", POLICIES["quick detector"]._replace(timeout_s=1))
    switch_interval_s = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)  # As in a live run.
    yield
    sys.setswitchinterval(switch_interval_s)


def test_cancel_ends_only_its_own_job_when_two_threads_run_the_same_loop():
    executors = [DaemonExecutor("looping") for _ in range(2)]
    futures = [executor.submit(loop_forever) for executor in executors]
    time.sleep(0.1)
    for executor, future in zip(executors, futures, strict=True):
        assert not future.done()
        executor.cancel()
        assert isinstance(future.exception(timeout=10), JobCancelled)
        time.sleep(0.1)
    wait_until(lambda: not count_threads("looping"))


def test_cancelled_job_does_not_continue_after_a_blocking_call():
    executor, release, calls = DaemonExecutor("blocked"), threading.Event(), []

    def block_then_append():
        calls.append("before")
        release.wait()
        calls.append("after")

    future = executor.submit(block_then_append)
    wait_until(lambda: calls)
    executor.cancel()
    release.set()
    assert isinstance(future.exception(timeout=10), JobCancelled) and calls == ["before"]


def test_looping_detector_delays_no_warning_and_is_disabled_without_leaking_threads():
    calls = []

    class Looping(assistive.Detector):
        name = "looping"

        def detect(self, scene):
            calls.append(scene.frame.time)
            loop_forever()

    package = type("Package", (), {"assistive_detectors": assistive.hookimpl(lambda: [Looping])})
    toml = 'modes.obstacle.detectors = ["obstacle"]\nmodes.door.detectors = ["looping"]'
    profile = load_profile(write_file("p.toml", toml), Registry(package))
    frame = next(simulate(make_walk(make_wall(2), sensor={"width": 60})))[0]
    frame_times = itertools.count(0, 0.1)

    def step_until_thread_is_replaced(engine, thread):
        findings = engine.step(replace(frame, time=next(frame_times))).findings
        assert "obstacle" in [finding.kind for finding in findings]
        return not thread.is_alive()

    with closing(Engine(profile, outputs=Outputs(fast=False))) as engine:
        steps = [engine.step(replace(frame, time=next(frame_times))) for _ in range(5)]
        assert calls == [0] and steps[-1].warning
        max_hang_count = POLICIES["quick detector"].max_hang_count
        for _ in range(max_hang_count):
            thread = next(thread for thread in threading.enumerate() if thread.name == "looping")
            wait_until(partial(step_until_thread_is_replaced, engine, thread))
        for _ in range(400):  # Longer than the maximum back-off.
            engine.step(replace(frame, time=next(frame_times)))
        assert len(calls) == max_hang_count and count_threads("looping") == 1


def test_looping_threaded_peripheral_is_closed_and_replaced():
    instances, closed = [], []

    class Button(assistive.Input):
        name = "looping_button"

        def poll(self):
            instances.append(self)
            return loop_forever() if len(instances) == 1 else ["mute"]

        def close(self):
            closed.append(self)

    with closing(Peripherals(load_profile(DEPTH_ONLY), Outputs(), [Button], [Button.name])) as peripherals:
        peripherals.open()
        wait_until(lambda: "mute" in peripherals.poll()[0])
        assert closed == instances[:1]
        wait_until(lambda: count_threads(Button.name) == 1)


def test_looping_threaded_source_is_replaced():
    class Camera(assistive.Source):
        name, live = "looping_camera", True

        def frames(self, target):
            while self.failure_count >= 2:
                time.sleep(0.02)
                yield Frame()
            loop_forever()

    with closing(CameraSupervisor(Camera, "", load_profile(DEPTH_ONLY))) as camera:
        frames = iter(camera)
        wait_until(lambda: (frame := next(frames)) and not frame.fault)
        wait_until(lambda: count_threads(Camera.name) == 1)


def test_looping_job_does_not_block_exit():
    script = """
import time
from assistive.supervision.threads import DaemonExecutor
DaemonExecutor("looping").submit(lambda: exec("while True: pass"))
time.sleep(0.1)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=30)
