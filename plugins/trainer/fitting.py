"""The questions of `assistive fit`, and what each answer sets."""

import re
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import assistive
from assistive import Alert, Cue, Draft, Finding, Priority, Profile, Speaker, Stage, load_profile

from .dialogue import Dialogue, match_choice, parse_length_m, parse_number
from .mount import check_mount

BODY_KEYS = ("name", "height", "stride", "ten_metres", "aid", "aid_side")
CHANNEL_KEYS = ("channels", "motors", "left_ear", "right_ear", "high_tone")
WORDING_KEYS = ("language", "direction", "units", "style", "speech_rate")
ANSWER_KEYS = (*BODY_KEYS, *CHANNEL_KEYS, *WORDING_KEYS, "mount", "turned")
LANGUAGES = {"English": "en", "Portuguese": "pt", "Spanish": "es"}
CHANNELS = ("speech", "beeps", "vibration")
PINS_BY_MOTOR_COUNT = {1: [31], 2: [29, 33], 3: [29, 31, 33]}
TONE_STEP_DB = 12  # Attenuation between consecutive test tones.
LOW_HZ, HIGH_HZ = 780, 2000


def fit_wearer(name: str, source: str, answers: Path | None, mount_only: bool) -> None:
    dialogue = Dialogue(answers, ANSWER_KEYS)
    exists = name.strip().lower() in assistive.profile_names() or Path(name).expanduser().is_file()
    draft = Draft(name, new=not (exists or mount_only))
    if not (exists or mount_only):
        _reset_wearer_settings(draft)
    if not mount_only:
        print(f"Fitting the profile {name}. Nothing is saved until the last question. Ctrl-C stops.")
        _ask_body_measurements(dialogue, draft)
        if _ask_channels(dialogue, draft):
            _check_hearing(dialogue, draft)
        _ask_wording(dialogue, draft)
        draft.save()
        print(f"Saved {draft.path}.")
    if mount_only or dialogue.confirm("mount", "Check the camera's mount now?", default=True):
        check_mount(dialogue, draft, source)
    print(f"Next: assistive rehearse --profile {name}")


def _reset_wearer_settings(draft: Draft) -> None:
    """Reset the wearer's values: a new profile extends `home`, which can be fitted to another wearer."""
    inherited = draft.load()
    if inherited.wearer.name or inherited.source_of(("wearer", "aid")) != inherited.files[-1]:
        defaults = load_profile("shipped:home")
        sound = _get_channel_settings(defaults, "sound")
        for table in ("wearer", "wording"):
            for key, value in getattr(defaults, table):
                draft.set(f"{table}.{key}", 0 if value is None else value)
        for key in ("volume", "speech", "beeps", "ear", "balance_db", "pitch", "words_per_minute"):
            draft.set(f"settings.sound.{key}", getattr(sound, key))


def _get_channel_settings(profile: Profile, channel: str) -> Any:
    return profile.settings_of(profile.registry.classes("feedback")[channel])


def _ask_body_measurements(dialogue: Dialogue, draft: Draft) -> None:
    wearer = draft.load().wearer

    def parse_name(text: str) -> str:
        if len(text) > 200:
            raise ValueError("Give a name of up to 200 letters.")
        return text

    name = dialogue.ask("name", "The wearer's name, for reports?", wearer.name, parse_name)
    draft.set("wearer.name", name)
    question, default = "Height with shoes, in centimetres?", f"{wearer.height_m * 100:.0f}"
    height_m = dialogue.ask("height", question, default, lambda t: parse_length_m(t, 90, 230))
    draft.set("wearer.height_m", height_m)
    default_cm = f"{draft.load().wearer.step_m * 100:.0f}"
    question = "The length of one step, in centimetres?"
    stride_m = dialogue.ask("stride", question, default_cm, lambda t: parse_length_m(t, 20, 120))
    if f"{stride_m * 100:.0f}" != default_cm:  # An estimate is not stored, so that it follows the height.
        draft.set("wearer.stride_m", stride_m)
    question = "Seconds to walk ten metres on a clear path, at a comfortable pace?"
    question += " Leave it empty if not timed."
    previous = f"{10 / wearer.preferred_speed_mps:.1f}" if wearer.preferred_speed_mps else ""
    seconds = dialogue.ask("ten_metres", question, previous, lambda t: parse_number(t, 4, 100) if t else None)
    if seconds:
        draft.set("wearer.preferred_speed_mps", round(10 / seconds, 3))
    aid = dialogue.choose("aid", "What does the wearer walk with?", ("cane", "dog", "guide"), wearer.aid)
    draft.set("wearer.aid", aid)
    if aid != "cane":
        question = f"On which side of the wearer is the {aid}?"
        side = dialogue.choose("aid_side", question, ("left", "right"), wearer.aid_side)
        draft.set("wearer.aid_side", side)


def _ask_channels(dialogue: Dialogue, draft: Draft) -> bool:
    """Ask for the feedback channels, and return whether they include sound."""
    profile = draft.load()
    sound = _get_channel_settings(profile, "sound")
    current = profile.feedback.channels
    has_sound = "sound" in current
    enabled = has_sound and sound.speech, has_sound and sound.beeps, "vibration" in current

    def parse_channels(text: str) -> set[str]:
        words = [word for word in re.findall(r"\w+", text) if word.lower() != "and"]
        return {match_choice(word, CHANNELS) for word in words or [""]}

    question = "How should warnings come? Any of speech, beeps and vibration."
    selected = dialogue.ask("channels", question, " ".join(compress(CHANNELS, enabled)), parse_channels)
    uses_sound, uses_vibration = bool(selected - {"vibration"}), "vibration" in selected
    others = [name for name in current if name not in ("sound", "vibration")]
    draft.set("feedback.channels", ["sound"] * uses_sound + ["vibration"] * uses_vibration + others)
    if uses_sound:
        draft.set("settings.sound.speech", "speech" in selected)
        draft.set("settings.sound.beeps", "beeps" in selected)
    if "beeps" not in selected:
        channels_changed = selected != set(compress(CHANNELS, enabled))
        _apply_alert_settings(draft, "speech-only" if uses_sound else "deafblind", channels_changed)
    if uses_vibration:
        pin_count = len(_get_channel_settings(profile, "vibration").pins)
        count = int(dialogue.choose("motors", "How many motors are fitted?", ("1", "2", "3"), str(pin_count)))
        if count != pin_count:
            draft.set("settings.vibration.pins", pins := PINS_BY_MOTOR_COUNT[count])
            print(f"From left to right, they belong on pins {', '.join(map(str, pins))}.")
    return uses_sound


def _apply_alert_settings(draft: Draft, reference_name: str, channels_changed: bool) -> None:
    """Raise the draft's alert settings to those that the shipped profile `reference_name` sets.

    A larger value is kept, as is any heartbeat interval. Unless `channels_changed`, so is a value in the
    draft's own file, which is the trainer's adjustment for these channels.
    """
    profile, reference = draft.load(), load_profile(f"shipped:{reference_name}")
    for key, value in reference.alerts:
        current = getattr(profile.alerts, key)
        if reference.source_of(("alerts", key)) != reference.files[0]:
            continue
        if key == "heartbeat_s":
            if not current:
                draft.set("alerts.heartbeat_s", value)
                print(f"With no sound, a tap every {value:g} seconds will show that the guide is working.")
        elif current < value and (channels_changed or profile.source_of(("alerts", key)) != profile.files[0]):
            draft.set(f"alerts.{key}", value)
            print(f"Without beeps, warnings must come earlier: alerts.{key} is now {value:g}.")


def _check_hearing(dialogue: Dialogue, draft: Draft) -> None:
    """Check that the cues are audible. This is not a clinical hearing test."""
    print("Put the earphones on the wearer, in a quiet room.")
    sound, tone_counts = _get_channel_settings(draft.load(), "sound"), {}
    for ear, sign in (("left", 1), ("right", -1)):
        is_muted = sound.ear not in ("both", ear)
        previous = 0 if is_muted else max(1, 3 - round(max(0, -sign * sound.balance_db) * 2 / TONE_STEP_DB))
        question = f"Three tones played in the {ear} ear, each softer. How many did the wearer hear?"
        question = f"Three tones played in the {ear} ear, each softer. How many did the wearer hear?"
        play = partial(_play_tones, draft, ear, LOW_HZ, 3)
        answer = dialogue.choose(f"{ear}_ear", question, ("0", "1", "2", "3"), str(previous), play)
        tone_counts[ear] = int(answer)
    if not any(tone_counts.values()):
        advice = "Check the earphones with assistive doctor, or fit again and choose vibration."
        print(f"No tone was heard. {advice}")
        draft.set("settings.sound.volume", 1.0)
        return
    ear = "both" if all(tone_counts.values()) else max(tone_counts, key=tone_counts.__getitem__)
    draft.set("settings.sound.ear", ear)
    # Apply the half-gain rule of hearing aids: an impaired ear perceives loud sounds almost normally.
    difference_db = (tone_counts["left"] - tone_counts["right"]) * TONE_STEP_DB
    draft.set("settings.sound.balance_db", difference_db / 2 * (ear == "both"))
    if min(filter(None, tone_counts.values())) < 3:
        draft.set("settings.sound.volume", max(sound.volume, 0.85))
    if ear != "both":
        draft.set("settings.sound.speech", True)
        print(f"All sound will go to the {ear} ear, and the words will give the side.")
    if sound.beeps:
        question = "A high tone played. Did the wearer hear it?"
        was_high = sound.pitch >= 1
        high = dialogue.confirm("high_tone", question, was_high, partial(_play_tones, draft, ear, HIGH_HZ, 1))
        if high != was_high:
            draft.set("settings.sound.pitch", 1.0 if high else 0.6)


def _ask_wording(dialogue: Dialogue, draft: Draft) -> None:
    profile = draft.load()
    wording, current_code = profile.wording, Speaker(profile).language
    names = {code: name for name, code in LANGUAGES.items()}

    def parse_language(text: str) -> str:
        is_code = text.lower() in (*names, current_code)
        return text.lower() if is_code else LANGUAGES[match_choice(text, list(LANGUAGES))]

    question = "Language? English, Portuguese or Spanish?"
    code = dialogue.ask("language", question, names.get(current_code, current_code), parse_language)
    draft.set("wording.language", code)
    if code != "en":
        print("That translation has not yet been checked by a native speaker.")
    direction_question = "Directions as left and right, on a clock face, or with the clock for doors only?"
    questions = {
        "direction": (direction_question, "sides clock mixed"),
        "units": ("Distances in which unit?", "metres feet steps"),
        "style": ("Full sentences, or terse ones without the distance?", "full terse"),
    }
    for key, (question, choices) in questions.items():
        draft.set(f"wording.{key}", dialogue.choose(key, question, choices.split(), getattr(wording, key)))
    while "sound" in profile.feedback.channels:
        previous = _get_channel_settings(draft.load(), "sound").words_per_minute
        question = "That was a warning. How many words a minute should it have, from 80 to 450?"
        parse, play = partial(parse_number, minimum=80, maximum=450), partial(_play_sample, draft)
        rate = round(dialogue.ask("speech_rate", question, str(previous), parse, play))
        draft.set("settings.sound.words_per_minute", rate)
        if rate == previous or dialogue.is_scripted:
            return


def _play_tones(draft: Draft, ear: str, hz: float, count: int) -> None:
    defaults = {"ear": ear, "balance_db": 0, "pitch": 1, "beeps": True, "volume": 0.6}
    tone = Alert("notice", 0, Cue("test", None, "", Priority.LOWEST, (hz,) * 4, hazard=False))
    tones = [replace(tone, volume=-index * TONE_STEP_DB // 3) for index in range(count)]
    _play_alerts(_override_sound(draft.load(), defaults), tones, 0.9)


def _play_sample(draft: Draft) -> None:
    profile = _override_sound(draft.load(), {"speech": True})
    cue = Cue("obstacle", "head", "Head height", Priority.HEAD_OBSTACLE)
    finding = Finding("obstacle", "head", 1, 2.1, -15)
    _play_alerts(profile, [Alert("answer", 0, cue, Speaker(profile).describe(cue, finding))], 0.1)


def _override_sound(profile: Profile, changes: dict[str, Any]) -> Profile:
    sound = profile.settings.get("sound", {}) | changes
    return profile.model_copy(update={"settings": profile.settings | {"sound": sound}})


def _play_alerts(profile: Profile, alerts: list[Alert], seconds: float) -> None:
    if next(profile.registry.classes("feedback")["sound"].checks(profile)).fix:
        print("That could not be played. See why with: assistive doctor sound")
        return
    with closing(Stage(profile, ["sound"])) as stage:
        for alert in alerts:
            stage.play(alert, seconds)
