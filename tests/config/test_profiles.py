from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from assistive import UserError, load_profile
from assistive.config.loading import get_user_profile_directory
from helpers import write_file


def test_street_extends_home():
    home, street = load_profile("home"), load_profile("Street")
    assert street.wearer == home.wearer
    assert street.alerts.distance_m > home.alerts.distance_m


def test_a_users_profile_is_found_by_name_and_may_extend_the_shipped_one_of_that_name():
    write_file(get_user_profile_directory() / "home.toml", 'extends = "home"\nwearer.height_m = 1.6')
    write_file(get_user_profile_directory() / "walks.toml", 'extends = "street"\nwearer.width_m = 0.7')
    assert load_profile("home").wearer.height_m == 1.6
    assert load_profile("walks").wearer.model_dump(include={"height_m", "width_m"}) == {
        "height_m": 1.6,
        "width_m": 0.7,
    }


def test_a_profile_with_a_bom_crlf_and_mixed_case_loads():
    path = write_file(
        "p.toml", '\ufeff[Wearer]\r\nHeight_m = 1.6\r\n\r\n[feedback]\r\nchannels = ["Sound"]\r\n'
    )
    profile = load_profile(path)
    assert (profile.wearer.height_m, profile.feedback.channels) == (1.6, ("sound",))


@pytest.mark.parametrize(
    ("text", "expected_fragments"),
    [
        ("wearer.hieght_m = 1.6", ["wearer.hieght_m", "Did you mean 'height_m'"]),
        ("[waerer]", ["waerer", "Did you mean 'wearer'"]),
        ("wearer.height_m = 175", ["wearer.height_m", "175", "2.3"]),
        ("settings.sound.volum = 1", ["settings.sound.volum", "Did you mean 'volume'"]),
        ("settings.snd.volume = 1", ["settings.snd", "Did you mean 'sound'"]),
        ('modes.door.detectors = ["obstcle"]', ["modes.door.detectors", "Did you mean 'obstacle'"]),
        ("modes.dor.detectors = []", ["modes.dor", "Did you mean 'door'"]),
        ('extends = "stret"', ["extends", "Did you mean 'street'"]),
        ('extends = "child.toml"', ["circle"]),
        ("version = 2", ["version", "upgrade"]),
        ("wearer.height_m = 1,6", ["not valid TOML", "line 1"]),
        ("alerts.distance_m = 1", ["alerts.distance_m", "1.8"]),
    ],
)
def test_an_error_names_the_file_the_key_and_the_fix(text, expected_fragments):
    write_file("base.toml", text)
    with pytest.raises(UserError) as error:
        load_profile(write_file("child.toml", 'extends = "base.toml"'))
    assert str(error.value).startswith(str(Path("base.toml").resolve()))
    assert all(fragment in str(error.value) for fragment in expected_fragments)


key_strategy = st.sampled_from(
    ["wearer", "height_m", "settings", "sound", "modes", "door", "extends", "version", "x"]
)
value_strategy = st.sampled_from(["1", "nan", "true", '""', '"home"', "[]", "[1]", "{}", "1979-05-27"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.lists(key_strategy, min_size=1, max_size=3), value_strategy)
def test_any_profile_loads_or_is_rejected_in_one_line(key, value):
    try:
        assert load_profile(write_file("p.toml", f"{'.'.join(key)} = {value}")).wearer.height_m > 0
    except UserError as error:
        assert "p.toml" in str(error) and "\n" not in str(error)
