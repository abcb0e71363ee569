"""Speech synthesis. Each engine can hang, so it runs in a subprocess with a timeout."""

import hashlib
import io
import logging
import shutil
import subprocess
import sys
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from platformdirs import user_cache_path

from assistive import Check, Profile, Speaker, UserError, save_bytes

from .tones import FADE_RAMP, FADE_SAMPLES, SAMPLE_RATE, Samples

log = logging.getLogger(__name__)
TIMEOUT_S = 5
PAUSE = np.zeros(SAMPLE_RATE // 16, np.float32)
SYNTHESIS_ERRORS = (OSError, subprocess.SubprocessError, soundfile.SoundFileError, ValueError, UserError)
ESPEAK_MISSING = "espeak-ng is not installed. On Debian or Ubuntu: sudo apt install espeak-ng"
GTTS_LANGUAGES = {"pt": "pt-PT"}
"""Catalogue languages that gTTS names differently. Its `pt` is Brazilian, and the catalogue is European."""
_PYTTSX3_SCRIPT = """
import sys, pyttsx3
engine = pyttsx3.init()
engine.setProperty("rate", int(sys.argv[2]))
for voice in engine.getProperty("voices") if sys.argv[3] != "en" else ():
    if any(str(code).lower().replace("_", "-").startswith(sys.argv[3]) for code in voice.languages):
        engine.setProperty("voice", voice.id)
        break
engine.save_to_file(sys.stdin.buffer.read().decode(), sys.argv[1])
engine.runAndWait()
"""
SILENCE_AMPLITUDE = 0.005  # -46 dBFS: above the noise in an engine's padding.


class Voice:
    """Synthesizes phrase by phrase, so that a few dozen cached phrases compose every sentence."""

    def __init__(self, name: str, words_per_minute: int, language: str = "en") -> None:
        self._name = "system" if name == "espeak" and not shutil.which("espeak-ng") else name
        self._rate, self._language = words_per_minute, language.replace("_", "-").lower()
        self._gtts_language = GTTS_LANGUAGES.get(self._language[:2], self._language[:2])
        self._failed = False
        self._get_phrase = lru_cache(maxsize=200)(self._render_phrase)

    def synthesize(self, text: str) -> Samples:
        """Return the samples for `text`, or an empty array if every engine fails."""
        phrases = (self._get_phrase(phrase) for phrase in text.split(", ") if phrase)
        return np.concatenate([PAUSE[:0], *(part for samples in phrases for part in (samples, PAUSE))])

    def find_missing_phrases(self, profile: Profile) -> list[str]:
        """Return the fixed phrases that are not in the cache."""
        detectors = profile.registry.provided("detectors")
        cues = (cue for detector in detectors for cue in detector.cues_in(profile))
        extra_phrases = (phrase for detector in detectors for phrase in detector.phrases)
        phrases = Speaker(profile).fixed_phrases(cues, extra_phrases)
        return [phrase for phrase in phrases if not self.get_cache_path(phrase).exists()]

    def check_speech(self, profile: Profile) -> Check:
        if not len(self.synthesize("Test")):
            return Check("voice", "Nothing can be said.", ESPEAK_MISSING)
        if self._name != "espeak" and (missing := self.find_missing_phrases(profile)):
            fix = "Run, with this profile: assistive voice"
            return Check("voice", f"The {self._name} voice lacks {len(missing)} phrases.", fix)
        return Check("voice", f"The {self._name} voice speaks.")

    def get_cache_path(self, phrase: str) -> Path:
        language = "" if self._language == "en" else self._language
        if self._name == "gtts" and self._language[:2] in GTTS_LANGUAGES:
            language = self._gtts_language
        rate = 0 if self._name == "gtts" else self._rate
        key = hashlib.sha256(f"{rate}{language} {phrase}".encode()).hexdigest()[:24]
        suffix = ".mp3" if self._name == "gtts" else ".wav"
        return user_cache_path("assistive", appauthor=False) / "voices" / self._name / (key + suffix)

    def cache_phrase(self, phrase: str) -> None:
        """Render a phrase with the system voice or gTTS into the cache. Only this uses the network."""
        if self._name == "gtts":
            from gtts import gTTS

            # gTTS's language check would replace `pt-PT` with `pt`.
            request = gTTS(phrase, lang=self._gtts_language, lang_check=False, timeout=TIMEOUT_S)
            audio = b"".join(request.stream())
        else:
            with tempfile.TemporaryDirectory() as directory:
                wav_path = Path(directory, "phrase.wav")
                arguments = str(wav_path), str(self._rate), self._language
                _run_engine([sys.executable, "-c", _PYTTSX3_SCRIPT, *arguments], phrase)
                audio = wav_path.read_bytes()
        _decode_audio(io.BytesIO(audio))  # Raises for invalid or silent audio, which must not be cached.
        save_bytes(self.get_cache_path(phrase), audio)

    def _render_phrase(self, phrase: str) -> Samples:
        if self._name != "espeak":
            try:
                if self._name == "system" and not self._failed and not self.get_cache_path(phrase).exists():
                    self.cache_phrase(phrase)
                return _decode_audio(self.get_cache_path(phrase))
            except SYNTHESIS_ERRORS:
                if not self._failed:
                    message = "The %s voice is not ready, so espeak-ng stands in. Try: assistive voice"
                    log.warning(message, self._name)
                self._failed = True
        try:
            command = ["espeak-ng", "--stdout", "-v", self._language, "-s", str(self._rate)]
            return _decode_audio(io.BytesIO(_run_engine(command, phrase)))
        except SYNTHESIS_ERRORS as error:
            reason = ESPEAK_MISSING if isinstance(error, OSError) else error
            log.warning("Cannot say '%s': %s", phrase, reason)
            return PAUSE[:0]


def _run_engine(command: list[str], phrase: str) -> bytes:
    # Pass the text on stdin without brackets, so it is never parsed as an option, markup or phonemes.
    text = phrase.translate(str.maketrans("[]<>\x01", "     ")).encode()
    return subprocess.run(command, input=text, capture_output=True, timeout=TIMEOUT_S, check=True).stdout


def _decode_audio(file: Path | io.BytesIO) -> Samples:
    """Return mono samples at `SAMPLE_RATE`, peak-normalized, without leading and trailing silence."""
    samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    mono = samples.mean(axis=1)
    audible = np.flatnonzero(np.abs(mono) > SILENCE_AMPLITUDE)
    if len(audible) < FADE_SAMPLES:
        raise ValueError("the speech engine returned silence")
    mono = mono[max(0, audible[0] - rate // 125) : audible[-1] + rate // 125]
    resampled = soxr.resample(mono, rate, SAMPLE_RATE)
    resampled[:FADE_SAMPLES] *= FADE_RAMP
    resampled[-FADE_SAMPLES:] *= FADE_RAMP[::-1]
    return resampled / np.abs(resampled).max()
