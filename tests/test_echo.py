"""Hearing a talker through the device's own playback."""

import re
from functools import cache

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import lfilter

import farfield_fast as ff
from command import farfield
from equations import error_db
from scenes import RATE, heard, level_db, render, ring, room, rumble, sdr_db, voice, watched

pytestmark = pytest.mark.filterwarnings("ignore:there is one usable channel")
SAMPLES = 11 * RATE
TALK = slice(SAMPLES - len(voice()), SAMPLES)
LINEAR = {"dereverb": False, "postfilter": False}  # with one microphone, the canceller alone


@cache
def programme(samples=SAMPLES):
    """A deeper voice, backwards, over a little noise."""
    speech = np.resize(soxr.resample(voice()[::-1], RATE, 1.15 * RATE), samples)
    return (0.1 * speech / speech.std() + 0.002 * rumble(samples, 9)).astype("f")


@cache
def talker(channels=4):
    """Speaks during `TALK`, in a quiet room."""
    return render(room(ring(channels, 0.04)), 35, speech=np.pad(voice(), (TALK.start, 0)))


def echo_of(sound, channels=4, delay_s=0.04, place_m=(3.12, 2.45, 0.93), above_db=15):
    image = heard(room(ring(channels, 0.04), 0.25), sound, place_m)
    image = np.roll(np.pad(image, [(0, 0), (0, RATE)]), round(delay_s * RATE), axis=1)[:, : len(sound)]
    return (image * talker(channels).audio[:, TALK].std() / image.std() * 10 ** (above_db / 20)).astype("f")


def removed_db(echo, playback, span=slice(-2 * RATE, None), mode="frame"):
    """By how much one microphone's echo is weakened, in double talk."""
    near = talker(1).audio
    output = ff.enhance(near + echo, RATE, mode=mode, playback=playback, **LINEAR)
    return level_db(echo[0, span]) - level_db((output - near[0])[span])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"mode": "frame"},
        {"mode": "segment"},
        {"method": "gev"},
        {"method": "delay-sum"},
        {"method": "differential", "geometry": ring(4, 0.04)},
        {"method": "differential", "geometry": ring(4, 0.04), "mode": "frame"},
        {"method": "blocking-wiener", "pair": ff.Pair(channels=(0, 2))},
        {"method": "blocking-wiener", "pair": ff.Pair(channels=(0, 2)), "mode": "frame"},
    ],
    ids=lambda options: " ".join(options.get(name, "") for name in ("method", "mode")),
)
def test_every_method_and_mode_hears_the_talker_nearly_as_if_muted(options):
    audio, target = talker()
    muted = ff.enhance(audio, RATE, **options)
    output = ff.enhance(audio + echo_of(programme()), RATE, playback=programme(), **options)
    assert sdr_db(output[TALK], target[0, TALK]) > sdr_db(muted[TALK], target[0, TALK]) - 5
    assert sdr_db(output[TALK], target[0, TALK]) > sdr_db(audio[0, TALK], target[0, TALK]) - 2


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("mode", ["offline", "frame"])
@pytest.mark.parametrize("delay_s", [-0.003, 0, 0.137, 0.5])
def test_the_delay_is_found(mode, delay_s):
    assert removed_db(echo_of(programme(), 1, delay_s), programme(), mode=mode) > 20


@pytest.mark.parametrize("ppm", [-200, 60, 200])
def test_clock_drift_is_followed(ppm):
    drifted = np.resize(soxr.resample(programme(), RATE, RATE * (1 + ppm * 1e-6), "VHQ"), SAMPLES)
    assert removed_db(echo_of(drifted, 1), programme()) > 20


CHANGES = {
    "jump in the delay": lambda: echo_of(programme(), 1, 0.123),
    "jump back": lambda: echo_of(programme(), 1, 0.011),
    "louder": lambda: echo_of(programme(), 1, above_db=24),
    "moved": lambda: echo_of(programme(), 1, place_m=(2.9, 2.3, 0.85)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_followed(change):
    echo = np.where(np.arange(SAMPLES) < 4 * RATE, echo_of(programme(), 1), CHANGES[change]())
    assert removed_db(echo, programme()) > 18


def test_double_talk_from_the_first_sample():
    near, played = talker(1).audio[:, TALK][:, 6000:], programme()[: len(voice()) - 6000]
    echo = echo_of(played, 1)
    live, offline = (
        ff.enhance(near + echo, RATE, mode=m, playback=played, **LINEAR) for m in ("frame", "offline")
    )
    assert level_db((live - near[0])[-2 * RATE :]) < level_db(echo[0, -2 * RATE :]) - 18
    assert level_db((offline - near[0])[:RATE]) < level_db(echo[0, :RATE]) - 18


@pytest.mark.parametrize("mode", ["offline", "frame"])
def test_an_echo_that_is_cut_off_leaves_no_click(mode):
    echo = echo_of(programme(), 1)[:, :123456]
    output = ff.enhance(
        echo + 1e-3 * talker(1).audio[:, :123456], RATE, mode=mode, playback=programme(), **LINEAR
    )
    assert level_db(output[-800:]) < level_db(echo[0, -800:]) - 20


def test_correlated_stereo():
    stereo = programme() + np.float32([[0.02], [-0.02]]) * np.roll(programme(), 30000)
    stereo[1] = lfilter([0.8, 0.2], 1, stereo[1])
    echo = echo_of(stereo[0], 1) + echo_of(stereo[1], 1, place_m=(2.5, 2.0, 1.0))
    assert removed_db(echo, stereo) > 20


def test_the_most_microphones_and_playback_channels():
    played = 0.1 * np.random.default_rng(0).standard_normal((8, 5 * RATE), "f")
    echo = np.random.default_rng(1).standard_normal((32, 8), "f") @ np.roll(played, 300, axis=1) / 3
    hiss = 1e-3 * np.random.default_rng(2).standard_normal(echo.shape, "f")
    output = ff.enhance(echo + hiss, RATE, playback=played, method="delay-sum", check_channels=False)
    assert level_db(output) < level_db(echo) - 20


@pytest.mark.filterwarnings("ignore:.*clipped")
def test_a_clipping_loudspeaker():
    clipped = np.clip(programme(), -0.45, 0.45)
    audio, target = talker()
    output = ff.enhance(audio + echo_of(clipped), RATE, mode="frame", playback=programme())
    assert sdr_db(output[TALK], target[0, TALK]) > sdr_db(audio[0, TALK], target[0, TALK])


def test_a_long_pause_in_the_playback_loses_nothing():
    stream, echo = ff.Stream(1, RATE, playback_channels=1, **LINEAR), echo_of(programme(), 1)
    hiss = 1e-4 * np.random.default_rng(0).standard_normal((1, SAMPLES), "f")
    stream.process(echo + hiss, programme())
    for _ in range(10):
        stream.process(hiss)
    assert level_db(stream.process(echo + hiss, programme())[:RATE]) < level_db(echo[0, :RATE]) - 20


@pytest.mark.filterwarnings("ignore:channel 2")
def test_a_dropout_does_not_bring_the_echo_back():
    echo = echo_of(programme())
    echo += 1e-3 * echo.std() * np.random.default_rng(0).standard_normal(echo.shape, "f")
    echo[2, 6 * RATE :][:4800] = 0
    output = ff.Stream(4, RATE, playback_channels=1, **LINEAR).process(echo, programme())
    assert level_db(output[7 * RATE :]) < level_db(echo[0, 7 * RATE :]) - 30


def test_echo_is_not_speech_and_the_talker_is():
    stream = ff.Stream(4, RATE, playback_channels=1)
    audio = talker().audio + echo_of(np.tanh(1.5 * programme()))
    heard_speech = (
        np.array(watched(stream, audio, lambda s: s.speech_probability, playback=programme())) > 0.5
    )
    assert heard_speech[2 * RATE // 256 : TALK.start // 256].mean() < 0.02
    assert heard_speech[TALK.start // 256 :].mean() > 0.7


def test_for_listening_the_echo_is_inaudible():
    audio = talker().audio + echo_of(np.tanh(programme()))
    output = ff.enhance(audio, RATE, mode="frame", playback=programme(), purpose="listening")
    left_db = [
        level_db(piece) - level_db(output[TALK]) for piece in output[2 * RATE : 5 * RATE].reshape(24, -1)
    ]
    assert max(left_db) < -20
    assert np.median(left_db) < -60


def test_a_stream_keeps_its_latency_and_does_not_mind_the_chunks():
    audio, stream = (
        (talker().audio + echo_of(programme()))[:, :40000],
        ff.Stream(4, RATE, playback_channels=1),
    )
    assert stream.latency_samples == ff.Stream(4, RATE).latency_samples
    whole = stream.process(audio, programme()[:40000])
    stream.reset()
    pieces = [stream.process(audio[:, n : n + 125], programme()[n : n + 125]) for n in range(0, 40000, 125)]
    np.testing.assert_array_equal(np.concatenate(pieces), whole)


@pytest.mark.parametrize("mode", ["offline", "frame"])
@pytest.mark.parametrize(
    ("playback", "note"),
    [
        (lambda: np.zeros(SAMPLES), "silent"),
        (programme, "do not hear"),
        (lambda: programme()[:500], "ends 11.0 s"),
    ],
)
def test_useless_playback_does_no_harm_and_gets_a_note(mode, playback, note):
    audio = talker().audio
    with pytest.warns(ff.InputWarning) as notes:
        output = ff.enhance(audio, RATE, mode=mode, playback=playback())
    assert any(note in str(each.message) for each in notes)
    assert error_db(output, ff.enhance(audio, RATE, mode=mode)) < -25


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"playback": np.zeros((SAMPLES, 2))}, "playback.T"),
        ({"playback": np.zeros((9, SAMPLES))}, "1 to 8"),
        ({"playback_channels": 1}, "a list"),
        ({"playback_channels": [3], "reference": 3}, "must be a microphone"),
        ({"playback_channels": [4]}, "playback channel"),
        ({"playback_channels": [0, 1, 2, 3]}, "leave a microphone"),
        ({"playback_channels": [3], "playback": np.zeros(SAMPLES)}, "not both"),
    ],
)
def test_wrong_playback_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        ff.enhance(talker().audio, RATE, **options)


def board():
    """As a ReSpeaker USB records it."""
    microphones = talker().audio + echo_of(programme())
    return np.vstack([np.roll(microphones.mean(axis=0), 900), microphones, programme()])


@pytest.mark.parametrize("mode", ["offline", "frame"])
def test_a_preset_uses_its_loopback_unasked_and_does_not_mind_a_silent_one(mode, recwarn):
    output = ff.enhance(board(), RATE, mode=mode, geometry="respeaker-usb")
    assert (
        sdr_db(output[TALK], talker().target[0, TALK])
        > sdr_db(talker().audio[0, TALK], talker().target[0, TALK]) + 1
    )
    idle = np.vstack([np.roll(talker().audio[0], 900), talker().audio, np.zeros(SAMPLES, "f")])
    ff.enhance(idle, RATE, mode=mode, geometry="respeaker-usb")
    assert not recwarn


def test_a_loopback_that_is_only_detected_names_the_option():
    with pytest.warns(ff.InputWarning, match="channel 4 is left out.*--playback-channels"):
        ff.enhance(board()[1:], RATE)


def test_the_command_takes_playback_as_a_file_a_folder_or_a_channel(tmp_path):
    for name, audio in ("mics/a", board()[1:5]), ("played/a", board()[5:]), ("both", board()[1:]):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / f"{name}.wav", audio.T, RATE, "FLOAT")
    farfield(
        "enhance", tmp_path / "mics/a.wav", "--playback", tmp_path / "played/a.wav", "-o", tmp_path / "1.wav"
    )
    farfield("enhance", tmp_path / "both.wav", "--playback-channels", 4, "-o", tmp_path / "2.wav")
    farfield("enhance", tmp_path / "mics", "--playback", tmp_path / "played", "-o", f"{tmp_path}/out/")
    expected = ff.enhance(board()[1:5], RATE, playback=programme())
    for name in "1.wav", "2.wav", "out/a.wav":
        assert error_db(soundfile.read(tmp_path / name)[0], expected) < -60

    soundfile.write(tmp_path / "played/a.wav", programme(), 8000)
    message = farfield(
        "enhance", tmp_path / "mics", "--playback", tmp_path / "played", "-o", f"{tmp_path}/out/", status=1
    )
    assert "8000 Hz" in message


@pytest.mark.parametrize("given", ["played", "played/a.wav"])
def test_playback_among_the_recordings_is_not_taken_for_one(tmp_path, given):
    (tmp_path / "in/played").mkdir(parents=True)
    for name, audio in ("a", board()[1:5]), ("played/a", board()[5:]):
        soundfile.write(tmp_path / f"in/{name}.wav", audio.T, RATE, "FLOAT")
    farfield("enhance", tmp_path / "in", "--playback", tmp_path / "in" / given, "-o", f"{tmp_path}/out/")
    assert list((tmp_path / "out").rglob("*.wav")) == [tmp_path / "out/a.wav"]
    own = tmp_path / "in/played/a.wav"
    message = farfield(
        "enhance", own, "--playback", tmp_path / "in" / given, "-o", tmp_path / "b.wav", status=1
    )
    assert "the recording itself" in message


def test_recordings_may_lie_inside_the_folder_of_playback(tmp_path):
    (tmp_path / "mics").mkdir()
    for name, audio in ("mics/a", board()[1:5]), ("a", board()[5:]):
        soundfile.write(tmp_path / f"{name}.wav", audio.T, RATE, "FLOAT")
    farfield("enhance", tmp_path / "mics", "--playback", tmp_path, "-o", f"{tmp_path}/out/")
    assert (tmp_path / "out/a.wav").exists()


def test_inspect_reports_the_delay_the_drift_and_the_echo_removed(tmp_path):
    drifted = np.resize(soxr.resample(programme(), RATE, RATE * 1.0001, "VHQ"), SAMPLES)
    audio = np.vstack([0.01 * talker().audio + echo_of(drifted, delay_s=0.2), programme()])
    soundfile.write(tmp_path / "in.wav", audio.T, RATE, "FLOAT")
    text = farfield("inspect", tmp_path / "in.wav", "--playback-channels", 4, stream="output")
    delay_ms, ppm, removed = map(
        float, re.search(r"delay (\S+) ms, clock drift (\S+) ppm, (\S+) dB", text).groups()
    )
    assert 200 < delay_ms < 206
    assert abs(ppm - 100) < 10
    assert removed > 20


def test_a_segment_has_time_to_learn_the_echo_of_a_presets_loopback(tmp_path):
    soundfile.write(tmp_path / "a.wav", board().T, RATE, "FLOAT")
    (tmp_path / "wav.scp").write_text(f"a {tmp_path}/a.wav\n")
    (tmp_path / "segments").write_text("a-1 a 6 7\n")
    for name, more in ("unasked", []), ("named", ["--playback-channels=5"]):
        farfield(
            "enhance",
            tmp_path / "wav.scp",
            "--geometry=respeaker-usb",
            "--mode=frame",
            *more,
            "-o",
            f"{tmp_path}/{name}/",
        )
    np.testing.assert_array_equal(
        *(soundfile.read(next((tmp_path / name).rglob("*.wav")))[0] for name in ("unasked", "named"))
    )
