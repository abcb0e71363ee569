"""Creates the source, peripherals and engine of a run, runs the loop and closes them."""

import logging
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from assistive.common.errors import UserError
from assistive.plugin_api.base import Feedback, Source
from assistive.plugin_api.profile import Outputs, Profile
from assistive.runtime.engine import Engine
from assistive.runtime.event_log import EventLog
from assistive.runtime.frames import play_in_real_time, prefetch_frames
from assistive.runtime.loop import ExitReason, FrameStream, RunLoop
from assistive.runtime.profile_watcher import ProfileWatcher
from assistive.runtime.run_files import RunFiles
from assistive.sources.factory import find_source, read_checked_frames
from assistive.supervision.camera import CameraSupervisor
from assistive.supervision.peripherals import Peripherals

log = logging.getLogger(__name__)
SWITCH_INTERVAL_S = 0.0002  # NumPy releases the GIL hundreds of times a frame. This bounds each wait.


def run(
    profile: Profile,
    source: str = "camera",
    mode: str = "obstacle",
    outputs: Outputs | None = None,
    duration_s: float | None = None,
    *,
    channels: Iterable[str | type[Feedback[Any]]] = (),
    conditions: Iterable[str] = (),
    follow: Callable[[], str] | None = None,
) -> ExitReason:
    """Guide the wearer until the source ends, `duration_s` of its time passes, Ctrl-C or a long press.

    `channels` are added to the profile's. `conditions` are announced at the start. When a profile file
    changes, the profile whose name `follow` returns is loaded: by default, `profile` itself.
    """
    outputs = outputs or Outputs()
    if outputs.audio and "sound" not in profile.feedback.channels:
        raise UserError("--audio needs the channel 'sound'. Add it to the profile's feedback.channels.")
    if outputs.health and "health" not in profile.device.inputs:
        raise UserError("--health needs the input 'health'. Add it to the profile's device.inputs.")
    source_class = find_source(source, profile)
    outputs = replace(outputs, worn=source_class.live)
    extra_plugins = [profile.registry.classes("feedback")[c] if isinstance(c, str) else c for c in channels]
    with ExitStack() as signal_stack, ExitStack() as stack:
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(sys.getswitchinterval() if outputs.fast else SWITCH_INTERVAL_S)
        regenerable = not (outputs.worn or outputs.permanent)
        files = stack.enter_context(closing(RunFiles(outputs, [source], regenerable)))
        get_profile_name = follow or (lambda: profile.name)
        watcher = stack.enter_context(closing(ProfileWatcher(profile, get_profile_name, outputs)))
        # The child processes start first, so that they load in parallel with the engine.
        frames = stack.enter_context(closing(_open_source(source_class, source, profile, outputs.fast)))
        peripherals = stack.enter_context(closing(Peripherals(profile, outputs, [*extra_plugins, EventLog])))
        engine = stack.enter_context(closing(Engine(profile, mode, outputs)))
        # A source that cannot be read fails here, before any output file is touched.
        if (first_frame := next(filter(None, frames), None)) is None:
            raise UserError(f"{source} holds no readable frame.")
        if not (outputs.fast or outputs.worn):
            engine.warm_up(first_frame)
        files.create_files()
        peripherals.open(first_frame.time or 0.0)
        if missing := profile.registry.why_missing():
            log.warning("Skipped:%s", missing)
        loop = RunLoop(frames, engine, peripherals, watcher, outputs)
        try:
            exit_reason = loop.process_frames(first_frame, duration_s, conditions)
        except KeyboardInterrupt:
            exit_reason = "interrupted"
        _ignore_signals(signal_stack)
        loop.announce_stop()
    return exit_reason


def _open_source(source_class: type[Source[Any]], target: str, profile: Profile, fast: bool) -> FrameStream:
    if source_class.isolated or (source_class.live and not fast):
        return CameraSupervisor(source_class, target, profile)
    frames = read_checked_frames(profile.start(source_class), target)
    if not fast:
        return play_in_real_time(frames)
    return prefetch_frames(frames) if source_class.decodes else frames


def _ignore_signals(stack: ExitStack) -> None:
    """Ignore signals until `stack` closes. An interrupted clean-up could leave a motor running."""
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
