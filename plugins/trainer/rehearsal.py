"""Plays each cue with its meaning, then quizzes the wearer on the signals without speech."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

from assistive import CONDITIONS, OWN_CUES, Alert, Cue, Finding, Outputs, Profile, Speaker, Stage, UserError

from .dialogue import Dialogue, match_choice

PLAY_S, PAUSE_S = 2.2, 0.7
CHOICE_COUNT = 4
BEARINGS_DEG = {"left": -20, "ahead": 0, "right": 20}


def rehearse_cues(
    profile: Profile, lesson: bool, question_count: int, seed: int | None, audio: Path | None
) -> None:
    # Captions would reveal the answers.
    names = [name for name in profile.feedback.channels if name != "captions"]
    if not names or (audio and "sound" not in names):
        raise UserError(f"The profile needs the channel 'sound'{'' if audio else ' or vibration'} for this.")
    with closing(Stage(profile, names, Outputs(fast=bool(audio), audio=audio, worn=True))) as stage:
        if len(stage.faults) == len(names):
            alternative = ", or give --audio" * ("sound" in names)
            raise UserError(f"None of the wearer's channels works. Run assistive doctor{alternative}.")
        rehearsal = _Rehearsal(profile, stage)
        if lesson:
            rehearsal.run_lesson()
        if question_count:
            rehearsal.run_quiz(question_count, Random(seed))


def _ask_choice(question: str, names: list[str], play: Callable[[], None]) -> str:
    numbered = {str(number): name for number, name in enumerate(names, start=1)}
    menu = " ".join(f"{number}, {name}." for number, name in numbered.items())
    prompt = f"{question} {menu}"
    return Dialogue().ask("", prompt, "", lambda text: numbered.get(text) or match_choice(text, names), play)


class _Rehearsal:
    def __init__(self, profile: Profile, stage: Stage) -> None:
        self._stage, self._speaker = stage, Speaker(profile)
        detectors, feedback = profile.registry.classes("detectors"), profile.registry.classes("feedback")
        cues = (cue for name in profile.detectors for cue in detectors[name].cues_in(profile))
        unique_cues = {(cue.kind, cue.state): cue for cue in cues}
        self._finding_cues = [cue for cue in unique_cues.values() if not cue.describes]
        self._system_cues = [cue for cue in OWN_CUES if cue.kind in ("start", "stop", "mode")]
        self._system_cues += [CONDITIONS[cause].cue for cause in ("no_camera", "vital_plugin", "battery_low")]
        self._cues = [*self._finding_cues, *self._system_cues]
        channels = profile.feedback.channels
        sound, motors = (profile.settings_of(feedback[name]) for name in ("sound", "vibration"))
        self._beeps, self._vibrates = "sound" in channels and sound.beeps, "vibration" in channels
        stereo = self._beeps and not sound.mono and sound.ear == "both"
        self._has_sides = stereo or (self._vibrates and len(motors.pins) > 1)

    def run_lesson(self) -> None:
        print("Each cue plays after its meaning is shown.")
        for cue in self._cues:
            self._present_cue(self._speaker.say(cue.phrase), self._make_alert(cue))
        for cue in [cue for cue in self._finding_cues if cue.hazard and cue.urges][:1]:
            print("The side and the distance:")
            for side, distance_m in (("left", 1.5), ("right", 1.5), ("ahead", 2.1), ("ahead", 0.6)):
                alert = self._make_alert(cue, side, distance_m)
                text = self._speaker.describe(cue, alert.finding or Finding("test"), urgent=distance_m < 0.8)
                self._present_cue(text, replace(alert, text=text))

    def run_quiz(self, question_count: int, rng: Random) -> None:
        # Cues with the same tone and vibration are indistinguishable, so keep only the first.
        distinct = {self._get_signal(cue): cue for cue in self._cues[::-1] if any(self._get_signal(cue))}
        cues = list(distinct.values())
        # A short quiz omits system cues before it omits hazards.
        by_priority = rng.sample(cues, len(cues))
        by_priority.sort(key=lambda cue: (not cue.hazard, cue in self._system_cues))
        selected = rng.sample((by_priority * question_count)[:question_count], question_count)
        missed: Counter[str] = Counter()
        score = 0
        print(f"The quiz has {question_count} questions. Type the number of the wearer's answer.")
        for count, cue in enumerate(selected, start=1):
            score += self._ask_question(count, cue, cues, rng, missed)
        print(f"Score: {score} of {question_count}.")
        if missed:
            print(f"To practise: {'; '.join(name for name, _ in missed.most_common())}.")

    def _ask_question(self, count: int, cue: Cue, cues: list[Cue], rng: Random, missed: Counter[str]) -> bool:
        others = rng.sample([other for other in cues if other is not cue], min(CHOICE_COUNT, len(cues)) - 1)
        names = [self._speaker.say(option.phrase) for option in rng.sample([cue, *others], len(others) + 1)]
        side = rng.choice(list(BEARINGS_DEG)) if cue.hazard and self._has_sides else None
        alert = self._make_alert(cue, side or "ahead")
        signal = replace(alert, text="") if self._beeps or self._vibrates else alert
        play = partial(self._play_alert, signal)
        is_correct = _ask_choice(f"Question {count}. What was that?", names, play) == alert.text
        missed.update([] if is_correct else [alert.text])
        if side and _ask_choice("From where?", list(BEARINGS_DEG), play) != side:
            missed.update(["the sides"])
            is_correct = False
        answer = ", ".join(filter(None, [alert.text, side]))
        if is_correct:
            print(f"Right: {answer}.")
        else:
            self._present_cue(f"Not quite. It was: {answer}", alert)
        return is_correct

    def _get_signal(self, cue: Cue) -> tuple[object, ...]:
        phrase = "" if self._beeps or self._vibrates else cue.phrase
        return cue.tone_hz * self._beeps, cue.buzz * self._vibrates, phrase

    def _make_alert(self, cue: Cue, side: str = "ahead", distance_m: float = 1.5) -> Alert:
        if cue in self._system_cues:
            return self._speaker.plain("fault" if cue.kind == "fault" else "notice", 0, cue)
        finding = Finding("test", distance_m=distance_m, bearing_deg=BEARINGS_DEG[side])
        return Alert("alert", 0, cue, self._speaker.say(cue.phrase), finding=finding)

    def _present_cue(self, meaning: str, alert: Alert) -> None:
        print(f"{meaning}.", flush=True)
        self._play_alert(alert)

    def _play_alert(self, alert: Alert) -> None:
        self._stage.play(alert, PLAY_S + 0.04 * max(0, len(alert.text) - 20))
        self._stage.wait(PAUSE_S)
