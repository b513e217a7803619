"""No talker is lost: the output is never worse than one good microphone."""

import numpy as np
import pytest

import farfield_fast as ff
from equations import error_db
from farfield_fast.masks.built_in import read_weights
from scenes import RATE, heard, level_db, render, ring, room, rumble, scene, voice, watched

pytestmark = pytest.mark.filterwarnings("ignore::farfield_fast.InputWarning")
every_mode = pytest.mark.parametrize("mode", ["offline", "frame", "segment"])
every_purpose = pytest.mark.parametrize("purpose", ["recognition", "listening"])


def in_turn(count, first_repeats=1):
    """Dry speech of (talkers, samples), and each one's turn."""
    speeches = [
        np.tile(voice(), first_repeats),
        *(np.roll(voice(), -20000 * n)[:50000] for n in range(1, count)),
    ]
    ends = np.cumsum([len(speech) for speech in speeches])
    turns = [slice(end - len(speech), end) for speech, end in zip(speeches, ends, strict=True)]
    dry = np.zeros((count, ends[-1]))
    for row, speech, turn in zip(dry, speeches, turns, strict=True):
        row[turn] = 0.05 * speech / speech.std()
    return dry, turns


def worn(dry, bleed_db, noise_db=-40):
    """Each talker at a microphone of their own."""
    box = room(ring(len(dry), 0.6))
    images = np.stack([heard(box, speech, (3.0 + 0.3 * n, 3.4, 1.3)) for n, speech in enumerate(dry)])
    bleed = (images * (1 - np.eye(len(dry)))[..., None]).sum(axis=0) * dry.std() / images.std()
    noise = np.stack([rumble(dry.shape[1], seed) for seed in range(len(dry))])
    return (dry + 10 ** (bleed_db / 20) * bleed + 0.05 * 10 ** (noise_db / 20) * noise / noise.std()).astype(
        "f"
    )


OWN_MICROPHONES = {
    "lapels": lambda dry: worn(dry, -15),
    "call": lambda dry: worn(dry, -200),
    "call with digital silence": lambda dry: dry.astype("f"),
    "call with crosstalk": lambda dry: (dry + 0.03 * dry[::-1]).astype("f"),
}


@every_mode
@pytest.mark.parametrize("kind", OWN_MICROPHONES)
@pytest.mark.parametrize(("first_repeats", "order"), [(1, 1), (2, -1), (5, 1)])
def test_two_people_with_a_microphone_each_are_both_kept(mode, kind, first_repeats, order):
    dry, turns = in_turn(2, first_repeats)
    output = ff.enhance(OWN_MICROPHONES[kind](dry)[::order], RATE, mode=mode)
    for speech, turn in zip(dry, turns, strict=True):
        assert abs(level_db(output[turn]) - level_db(speech[turn])) < 3
        assert error_db(output[turn], speech[turn]) < -8


@every_mode
def test_four_people_with_a_microphone_each_are_all_kept(mode):
    dry, turns = in_turn(4, 2)
    output = ff.enhance(worn(dry, -18), RATE, mode=mode)
    assert all(error_db(output[turn], speech[turn]) < -8 for speech, turn in zip(dry, turns, strict=True))


@pytest.mark.parametrize("kind", OWN_MICROPHONES)
def test_separate_keeps_people_with_a_microphone_each(kind):
    dry, turns = in_turn(2, 2)
    guide = [(str(n), turn.start / RATE, turn.stop / RATE) for n, turn in enumerate(turns)]
    for found, speech, turn in zip(
        ff.separate(OWN_MICROPHONES[kind](dry), RATE, guide), dry, turns, strict=True
    ):
        assert error_db(found.audio, speech[turn]) < -8


@every_mode
@every_purpose
@pytest.mark.parametrize("channels", [2, 6])
@pytest.mark.parametrize("softer_db", [0, 15])
def test_a_second_talker_is_as_loud_as_they_would_be_alone(mode, purpose, channels, softer_db):
    (first, second), (_, turn) = in_turn(2)
    box = room(ring(channels, 0.046))
    loud, soft = (
        heard(box, first, (4.2, 3.3, 1.3)),
        heard(box, second, (2.0, 1.6, 1.3)) * 10 ** (-softer_db / 20),
    )
    hiss = 0.02 * loud.std() * np.random.default_rng(0).standard_normal(loud.shape)
    both, alone = (ff.enhance(x + hiss, RATE, mode=mode, purpose=purpose)[turn] for x in (loud + soft, soft))
    assert level_db(both) > level_db(alone) - 3
    assert level_db(both[:8000]) > level_db(alone[:8000]) - 6


@every_mode
@pytest.mark.parametrize("t60_s", [0.15, 0.3, 0.6])
def test_a_far_talker_is_not_taken_for_the_rival_of_a_near_one(mode, t60_s):
    (first, second), (_, turn) = in_turn(2)
    box = room(ring(2, 0.08), t60_s)
    near, far = heard(box, first, (3.0, 3.2, 1.1)), heard(box, second, (5.5, 2.5, 1.4))
    far *= 0.4 * near.std() / far.std()
    hiss = 0.02 * near.std() * np.random.default_rng(0).standard_normal(near.shape)
    both, alone = (ff.enhance(x + hiss, RATE, mode=mode)[turn] for x in (near + far, far))
    assert level_db(both) > level_db(alone) - 3


@pytest.mark.parametrize("mode", ["offline", "frame"])
def test_two_microphones_turn_down_a_voice_beneath_the_talker(mode, tmp_path):
    values = np.frombuffer(read_weights(None, "postfilter"), "<u2").copy()
    values[-12:][2::3] = np.float32([-1000]).view("<u2")[1]  # the biases of the rival's share
    values.tofile(tmp_path / "deaf.ffw")
    box, speech = room(ring(2, 0.09), 0.2), np.tile(voice(), 2)
    talker, rival = heard(box, speech, (3.0, 3.4, 1.1)), heard(box, np.roll(speech, 43000), (4.4, 2.7, 1.2))
    audio = talker + 0.4 * rival * talker.std() / rival.std()

    lead = abs(ff.stft(talker[0])) / (abs(ff.stft((audio - talker)[0])) + 1e-9)

    def margin_db(postfilter):
        output = ff.stft(ff.enhance(audio, RATE, mode=mode, postfilter=postfilter))
        return level_db(abs(output[lead > 3])) - level_db(abs(output[lead < 1 / 3]))

    assert margin_db(True) > margin_db(tmp_path / "deaf.ffw") + 0.3


@every_mode
@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("gap_s", [0.02, 0.7])
@pytest.mark.parametrize("channel", [0, 1])
def test_a_dropout_on_one_channel_does_not_erase_the_talker(mode, channels, gap_s, channel):
    audio, gap = scene(channels, 20).audio, slice(44000, 44000 + round(gap_s * RATE))
    spoiled, around = audio.copy(), slice(gap.start - 500, gap.stop + 500)
    spoiled[channel, gap] = 0
    with pytest.warns(ff.InputWarning, match=f"channel {channel}"):
        output = ff.enhance(spoiled, RATE, mode=mode)
    sound = ff.enhance(audio, RATE, mode=mode)
    assert level_db(output[around]) > level_db(sound[around]) - 3
    assert level_db(output) > level_db(sound) - 1.5


def test_dropouts_on_every_channel_in_turn_are_filled():
    audio = scene(snr_db=20).audio
    spoiled = audio.copy()
    for channel in range(4):
        spoiled[channel, 20000 + 18000 * channel :][:6000] = 0
    assert error_db(ff.enhance(spoiled, RATE), ff.enhance(audio, RATE)) < -12


@every_mode
@pytest.mark.parametrize("channels", [1, 2, 8])
@pytest.mark.parametrize("seconds", [0.5, 1, 2])
@pytest.mark.parametrize("start", [22000, 60000])
def test_a_clip_that_is_all_speech_keeps_its_direct_sound(mode, channels, seconds, start):
    audio, target = (part[:channels, start:][:, : round(seconds * RATE)] for part in scene(8, 25))
    output = ff.enhance(audio, RATE, mode=mode)
    assert level_db(output) > level_db(target[0]) - 3
    assert error_db(output, target[0]) < error_db(audio[0], target[0])


@every_mode
@every_purpose
@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("pitch_hz", [220, 880])
def test_a_held_note_is_kept(mode, purpose, channels, pitch_hz):
    phase = 2 * np.pi * pitch_hz * np.arange(3 * RATE) / RATE
    note = sum(np.sin(k * phase) / k**2 for k in range(1, 7)) * np.hanning(len(phase)) ** 0.1
    sung = np.concatenate([np.zeros(8000), voice()[:40000] / voice().std(), note, np.zeros(8000)])
    audio = render(room(ring(4, 0.04)), 30, speech=sung).audio[:channels]
    held = slice(56000, 92000)
    assert level_db(ff.enhance(audio, RATE, mode=mode, purpose=purpose)[held]) > level_db(audio[0, held]) - 8


@pytest.mark.parametrize("kind", ["lapels", "call"])
@pytest.mark.parametrize("first_repeats", [1, 5])
def test_the_best_reference_loses_no_one(kind, first_repeats):
    dry, turns = in_turn(2, first_repeats)
    output = ff.enhance(OWN_MICROPHONES[kind](dry), RATE, reference="best")
    assert all(error_db(output[turn], speech[turn]) < -8 for speech, turn in zip(dry, turns, strict=True))


@every_mode
def test_channels_that_start_as_copies_may_part(mode):
    dry, (first, second) = in_turn(2, 2)
    audio = worn(dry, -200)
    audio[1, first] = audio[0, first]
    assert level_db(ff.enhance(audio, RATE, mode=mode)[second]) > level_db(dry[1, second]) - 8


@pytest.mark.parametrize("channel", [0, 3])
def test_a_microphone_that_is_back_from_a_dropout_stays(channel):
    audio = np.tile(scene(6).audio, 2)
    audio[channel, 48000:52800] = 0
    dropped = watched(ff.Stream(6, RATE), audio, lambda stream: stream.dropped_channels)
    assert dropped[200] == {channel: "silent"}
    assert not any(dropped[300:])
