"""The sound channel. It is isolated because NumPy work causes underflows and it must outlive the engine."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from operator import methodcaller
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from assistive import Alert, Check, Feedback, Outputs, Profile, Settings, Setup, Speaker, UserError

from .alsa import check_playback_volume
from .mixer import SOFT_GAIN, Message, Mixer
from .output import AudioOutput, OutputStatus, find_output, list_output_names
from .tones import CHIME_NOTE_S, Samples, synthesize_notes
from .voices import Voice
from .wav import WavFile, find_unused_path

log = logging.getLogger(__name__)
MixerUpdate = Callable[[Mixer], None]
LOWERCASE = BeforeValidator(lambda value: str(value).lower())
NO_OUTPUT_WARNING = "Nothing will be heard. --audio writes it to a file."
TICK_S, CHIME_GAIN = 0.02, 0.6


class SoundSettings(Settings):
    volume: float = Field(0.6, ge=0.05, le=1, description="From 0.05 to 1, under a fixed cap")
    loudest: float = Field(1, ge=0.05, le=1, description="The most that any volume, or the button, can give")
    beeps: bool = Field(True, description="Tones for hazards, doors and messages")
    speech: bool = Field(True, description="Words for hazards. Without them, all else is still spoken")
    pitch: float = Field(1, ge=0.4, le=2, description="Multiplies every tone: 0.5 is an octave down")
    balance_db: float = Field(0, ge=-30, le=30, description="How much louder the right ear is than the left")
    ear: Annotated[Literal["both", "left", "right"], LOWERCASE] = Field(
        "both", description="left or right leaves the other ear silent"
    )
    mono: bool = Field(False, description="Play everything in both ears alike")
    voice: Annotated[Literal["espeak", "system", "gtts"], LOWERCASE] = Field(
        "espeak", description="espeak, system (pyttsx3) or gtts (after `assistive voice`)"
    )
    words_per_minute: int = Field(210, ge=80, le=450, description="The speed of speech")
    device: str | None = Field(None, description="Part of the output's name, if not the default one")

    @model_validator(mode="after")
    def _validate_audible(self) -> Self:
        if not (self.beeps or self.speech):
            raise ValueError("With neither beeps nor speech, no hazard would be heard")
        return self

    def compute_levels(self, steps: int) -> tuple[float, float]:
        """Return the left and right volumes at `steps` increments of 3 dB from `volume`."""
        volume = min(self.loudest, self.volume * 2 ** (steps / 2))
        left, right = (min(1, 10 ** (sign * self.balance_db / 20)) for sign in (-1, 1))
        return volume * left * (self.ear != "right"), volume * right * (self.ear != "left")


class Sound(Feedback[SoundSettings]):
    """Stereo beeps and speech."""

    name = "sound"
    settings_model = SoundSettings
    isolated = True
    fault, patience_s = "no_sound", 0.35

    def __init__(self, settings: SoundSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        outputs, self._volume_steps = setup.outputs, 0
        self._voice = _make_voice(setup.profile)
        self._output = None if outputs.fast else AudioOutput(self._make_mixer, settings.device)
        path = outputs.audio
        if self._output and self._output.open_error and not outputs.resumed:
            path = path or (outputs.audio_fallback and find_unused_path(outputs.audio_fallback.resolve()))
            text = f"The sound goes to {path}" if path else NO_OUTPUT_WARNING
            log.warning("There is no sound card (%s). %s", self._output.open_error, text)
        self._file = WavFile(self._make_mixer(), path, outputs.started_s, outputs.resumed) if path else None
        # Slow synthesis or disk writes must not delay a beep.
        self._speech_pool, self._disk_pool = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    @classmethod
    def wanted(cls, profile: Profile, outputs: Outputs) -> bool:
        return bool(outputs.audio) or not outputs.fast

    @classmethod
    def unavailable(cls) -> str | None:
        try:
            return None if list_output_names() else "There is no sound card, so only --audio works."
        except OSError:
            return "PortAudio is missing, so only --audio works. Install the system package libportaudio2."

    @classmethod
    def checks(cls, profile: Profile) -> Iterator[Check]:
        settings: SoundSettings = profile.settings_of(cls)
        try:
            output_name = find_output(settings.device)["name"]
        except OSError:
            yield Check("sound", "PortAudio is missing.", "Install the system package libportaudio2.")
        except Exception:
            alternatives = ", ".join(f"'{name}'" for name in list_output_names())
            criterion = f" has '{settings.device}' in its name" if settings.device else " is free"
            fix = f", or set settings.sound.device to one of: {alternatives}" if alternatives else ""
            yield Check("sound", f"No output{criterion}.", f"Plug in the earphones{fix}.")
        else:
            yield Check("sound", f"It plays on '{output_name}'.")
            yield from check_playback_volume(output_name)
        yield _make_voice(profile).check_speech(profile)

    def retune(self, settings: SoundSettings, setup: Setup) -> bool:
        same_output = settings.device == self.settings.device
        self.settings, self.setup, self._voice = settings, setup, _make_voice(setup.profile)
        return same_output

    def announce(self, alert: Alert) -> None:
        self._volume_steps = self._volume_steps if alert.volume is None else alert.volume
        self._update_mixers(alert.time, self._apply_levels)
        tone_hz, voice = self._get_pitches(alert), self._voice
        is_beep_only = alert.type == "alert" and alert.cue.hazard and tone_hz and not self.settings.speech
        text = "" if is_beep_only else alert.text
        chime: Samples = np.zeros(0, np.float32)
        if tone_hz and alert.type == "tick":
            tick = synthesize_notes(tone_hz, TICK_S) * (SOFT_GAIN if alert.cue.soft else 1)
            self._update_mixers(alert.time, methodcaller("play_clip", tick))
        elif tone_hz and not (alert.cue.hazard or alert.cue.soft):  # `sustain` plays those cues' tones.
            chime = synthesize_notes(tone_hz, CHIME_NOTE_S) * CHIME_GAIN
        if alert.type == "fault":  # The chime plays immediately, even if the speech is queued.
            self._update_mixers(alert.time, methodcaller("play_clip", chime / CHIME_GAIN))
            chime = np.zeros_like(chime)

        def queue_message(mixer: Mixer) -> None:
            samples = np.concatenate([chime, voice.synthesize(text)])
            message = Message(samples, alert.rank, alert.fresh_s, alert.topic, alert.urgent, alert.insists)
            mixer.queue_message(message)

        if text or len(chime):
            self._update_mixers(alert.time, queue_message, text)

    def sustain(self, time: float, alert: Alert | None) -> None:
        arguments: tuple[object, ...] = (), None, 0
        if alert is not None and alert.finding is not None:
            arguments = self._get_pitches(alert), alert.finding.distance_m, alert.side, alert.cue.soft
        self._update_mixers(time, methodcaller("set_beep", *arguments))

    @property
    def output_status(self) -> OutputStatus:
        """The output delay and underflow count, for other plugins such as `bench`."""
        return self._output.get_status() if self._output else OutputStatus()

    def poll(self) -> list[str]:
        if self._output and (self.setup.outputs.worn or not self._is_file_only):
            self._output.reconnect_stream()
        return []

    def conditions(self) -> list[str]:
        output = None if self._is_file_only else self._output
        return [self.fault] if output and (output.has_recent_gap or not output.is_active) else []

    def close(self) -> None:
        self._speech_pool.shutdown()
        self._disk_pool.shutdown()
        if self._file:
            self._file.close()
        if self._output:
            self._output.close()

    @property
    def _is_file_only(self) -> bool:
        return bool(self._file and self._output and self._output.open_error and not self._output.has_played)

    def _make_mixer(self) -> Mixer:
        mixer = Mixer(1, mono=False)
        self._apply_levels(mixer)
        return mixer

    def _apply_levels(self, mixer: Mixer) -> None:
        is_mono = self.settings.mono or self.settings.ear != "both"
        mixer.set_levels(self.settings.compute_levels(self._volume_steps), is_mono)

    def _get_pitches(self, alert: Alert) -> tuple[float, ...]:
        """Return the pitches of `alert`. A tick has no speech, so it plays even with `beeps` off."""
        is_enabled = self.settings.beeps or alert.type == "tick"
        return tuple(hz * self.settings.pitch for hz in alert.cue.tone_hz if is_enabled)

    def _update_mixers(self, time: float, update: MixerUpdate, text: str = "") -> None:
        if (output := self._output) and text:
            synthesis = self._speech_pool.submit(self._voice.synthesize, text)
            synthesis.add_done_callback(lambda _: output.apply_update(update))
        elif output:
            output.apply_update(update)
        if self._file:
            future = self._disk_pool.submit(self._file.apply_update, time, update)
            if output is None:
                future.result()


def _make_voice(profile: Profile) -> Voice:
    settings: SoundSettings = profile.settings_of(Sound)
    return Voice(settings.voice, settings.words_per_minute, Speaker(profile).language)


def prerender_phrases(profile: Profile) -> str:
    """Cache every fixed phrase in the profile's voice, and return a summary."""
    settings: SoundSettings = profile.settings_of(Sound)
    if settings.voice == "espeak":
        return "espeak-ng speaks as it goes, so there is nothing to render."
    voice = _make_voice(profile)
    missing = voice.find_missing_phrases(profile)
    for phrase in missing:
        try:
            voice.cache_phrase(phrase)
        except UserError:
            raise
        except ImportError:
            raise UserError("gTTS is not installed. In the checkout, run: pip install '.[gtts]'") from None
        except Exception as error:
            reason = str(error).partition("\n")[0][:200] if settings.voice == "gtts" else "pyttsx3 failed"
            message = f"Cannot render '{phrase}': {reason}. Run this again to go on from there."
            raise UserError(message) from None
    return f"All phrases are ready in {voice.get_cache_path('').parent}. New ones: {len(missing)}."
