"""`enhance` on recordings as users bring them."""

import numpy as np
import pytest
import soxr

import farfield_fast as ff
from equations import error_db
from farfield_fast.analysis import dereverberation
from scenes import RATE, render, ring, room, scene, sdr_db, voice

SETUPS = {
    "mvdr": {},
    "gev": {"method": "gev"},
    "frame": {"mode": "frame"},
    "segment": {"mode": "segment"},
    "zero-delay": {"mode": "segment", "segments": ff.Segments(delayed=False)},
    "delay-sum": {"method": "delay-sum"},
    "differential": {"method": "differential", "geometry": ring(4, 0.04)},
    "live-differential": {"method": "differential", "geometry": ring(4, 0.04), "mode": "frame"},
    "blocking": {"method": "blocking-wiener", "pair": ff.Pair(channels=(0, 2))},
    "live-blocking": {"method": "blocking-wiener", "pair": ff.Pair(channels=(0, 2)), "mode": "frame"},
}
every_setup = pytest.mark.parametrize("options", SETUPS.values(), ids=SETUPS)
any_notes = pytest.mark.filterwarnings("ignore::farfield_fast.InputWarning")


def quality_db(audio, **options):
    return sdr_db(ff.enhance(audio, RATE, **options), scene().target[0])


@every_setup
def test_the_talker_comes_out_cleaner_in_time_and_at_scale(options):
    audio, target = scene(snr_db=0)
    output = ff.enhance(audio, RATE, **options)
    assert output.shape == audio.shape[1:]
    assert output.dtype == np.float32
    least_gain_db = 0 if options.get("method", "gev") != "gev" else 1 if "segments" in options else 2
    assert sdr_db(output, target[0]) > sdr_db(audio[0], target[0]) + least_gain_db
    assert np.argmax([output @ np.roll(target[0], lag) for lag in range(-20, 21)]) == 20
    assert 0.2 < output.std() / audio[0].std() < 1


def test_single_precision_matches_double_on_a_small_array():
    audio = scene(8, 20, radius_m=0.02).audio
    double = ff.enhance(audio.astype(np.float64), RATE)
    assert double.dtype == np.float64
    assert error_db(ff.enhance(audio, RATE), double) < -35


def test_given_masks_go_through_the_plain_chain():
    audio = scene().audio - scene().audio.mean(axis=1, keepdims=True)  # the chain would remove an offset
    spectra = ff.stft(audio)
    masks = ff.estimate_masks(spectra)
    weights = ff.mvdr_weights(*(ff.spatial_covariance(spectra, mask) for mask in masks))
    expected = ff.istft(ff.apply_weights(weights, spectra), audio.shape[1])
    assert error_db(ff.enhance(audio, RATE, dereverb=False, masks=masks), expected) < -50


def test_the_reference_sets_the_view():
    audio, target = scene(radius_m=0.1)
    assert np.argmax(target @ ff.enhance(audio, RATE, reference=2)) == 2
    best = ff.enhance(audio, RATE, reference="best")
    assert any(np.array_equal(best, ff.enhance(audio, RATE, reference=c)) for c in range(4))


@every_setup
@pytest.mark.parametrize("gain", [1e-3, 32768])
def test_the_level_changes_nothing(options, gain):
    audio = scene().audio
    assert (
        error_db(ff.enhance(audio * gain, RATE, **options) / gain, ff.enhance(audio, RATE, **options)) < -30
    )


@pytest.mark.parametrize("gain", [1e-30, 1e30])
def test_extreme_levels_keep_their_scale(gain):
    audio = scene().audio
    assert error_db(ff.enhance(audio * gain, RATE).astype(float) / gain, ff.enhance(audio, RATE)) < -30


@every_setup
def test_an_offset_does_no_harm(options):
    offsets = np.float32([[0.1], [0.05], [-0.1], [0.2]])
    assert quality_db(scene().audio + offsets, **options) > quality_db(scene().audio, **options) - 0.5


@every_setup
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_bad_sample_is_zeroed(options, value):
    audio = scene().audio.copy()
    audio[0, 30000] = value
    with pytest.warns(ff.InputWarning, match="NaN or infinite"):
        assert quality_db(audio, **options) > quality_db(scene().audio, **options) - 0.5


@every_setup
@pytest.mark.parametrize("at", [0, 40000])
def test_a_gap_of_zeros_does_no_harm(options, at):
    gap = np.full(3 * 44 * 256, at)  # whole segments, so that later ones fall as before
    output = ff.enhance(np.insert(scene().audio, gap, 0, axis=1), RATE, **options)
    rest = np.delete(output, slice(at, at + len(gap)))
    assert sdr_db(rest, scene().target[0]) > quality_db(scene().audio, **options) - 1.5


@every_setup
def test_silence_gives_silence(options):
    with pytest.warns(ff.InputWarning, match="the input is silent"):
        assert not ff.enhance(np.zeros((4, RATE)), RATE, **options).any()


@any_notes
@every_setup
@pytest.mark.parametrize("samples", [0, 1, 40, 700, 8000])
def test_short_clips_keep_their_speech(options, samples):
    audio = scene(8, snr_db=20).audio[:, 20000:][:, :samples]
    output = ff.enhance(
        audio, RATE, **options | ({"geometry": ring(8, 0.04)} if "geometry" in options else {})
    )
    assert output.shape == (samples,)
    assert np.isfinite(output).all()
    if samples >= 700:
        assert output @ audio[0] > 0.15 * audio[0] @ audio[0]


def test_a_clip_too_short_for_wpe_says_so():
    with pytest.warns(ff.InputWarning, match="too short"):
        ff.enhance(scene(8).audio[:, 20000:26000], RATE)


@pytest.mark.parametrize("options", [{}, {"mode": "frame"}, {"method": "blocking-wiener"}, {"method": "gev"}])
def test_mono_and_mono_saved_as_stereo(options):
    mono = scene(snr_db=30).audio[0]
    with pytest.warns(ff.InputWarning, match="one usable channel"):
        output = ff.enhance(mono, RATE, **options)
    assert sdr_db(output, scene(snr_db=30).target[0]) > sdr_db(mono, scene(snr_db=30).target[0])
    with pytest.warns(ff.InputWarning) as notes:
        np.testing.assert_array_equal(ff.enhance(np.stack([mono, mono]), RATE, **options), output)
    assert "channel 1 is left out" in str(notes[0].message)


def test_clipping_is_reported():
    with pytest.warns(ff.InputWarning, match="clipped"):
        ff.enhance(np.clip(10 * scene().audio, -1, 1), RATE)


@pytest.mark.parametrize(
    "setup", ["mvdr", "frame", "segment", "blocking", "live-blocking", "delay-sum", "differential"]
)
@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_other_rates_do_as_well(setup, rate):
    audio, target = (soxr.resample(part.T, RATE, rate).T for part in scene())
    output = ff.enhance(audio, rate, **SETUPS[setup])
    assert sdr_db(output, target[0], rate) > quality_db(scene().audio, **SETUPS[setup]) - 1


@pytest.mark.parametrize("setup", ["mvdr", "gev", "blocking", "delay-sum", "differential"])
def test_a_long_recording_has_no_seams(setup):
    audio, target = scene()

    def worst_db(repeats):
        output = ff.enhance(np.tile(audio, repeats), RATE, **SETUPS[setup])
        return min(sdr_db(repeat, target[0]) for repeat in output.reshape(repeats, -1))

    in_one_window, in_three = worst_db(3), worst_db(10)
    assert in_three > in_one_window - 0.5
    assert in_one_window > quality_db(audio, **SETUPS[setup]) - 1.5


@pytest.mark.parametrize("size", [30, 1e4])
def test_a_click_far_above_the_speech_spoils_only_its_own_moment(size):
    audio, target = scene()
    clicked, elsewhere = audio.copy(), np.r_[:46000, 62000 : audio.shape[1]]
    clicked[:, 50000] += size
    output = ff.enhance(clicked, RATE, check_channels=False)
    assert sdr_db(output[elsewhere], target[0, elsewhere]) > sdr_db(audio[0], target[0]) + 5
    assert np.isfinite(ff.wpe(ff.stft(clicked), 9, 2, 2, power_floor=1e-6)).all()


def test_given_masks_follow_a_long_recording():
    audio, target = (np.tile(part, 5) for part in scene())
    speech = (abs(ff.stft(target[0])) > abs(ff.stft(audio[0] - target[0]))).astype(np.float32)
    output = ff.enhance(audio, RATE, masks=(speech, 1 - speech))
    assert sdr_db(output[-RATE * 5 :], target[0, -RATE * 5 :]) > quality_db(scene().audio) - 1.5


@any_notes
@pytest.mark.parametrize("mode", ["offline", "frame", "segment"])
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_the_postfilter_quietens_pauses_and_does_more_for_listening(mode, channels):
    audio = render(room(ring(channels, 0.04)), speech=np.pad(voice(), (0, 2 * RATE))).audio

    def pause_db(**options):
        output = ff.enhance(audio, RATE, mode=mode, **options)
        return 20 * np.log10(output[-RATE:].std() / output.std())

    assert pause_db(purpose="listening") + 10 < pause_db() < pause_db(postfilter=False) - 6


@pytest.mark.parametrize("channels", [2, 4])
def test_a_long_recording_follows_changes_of_talker_and_of_level(channels):
    box, places = room(ring(channels, 0.04)), [(4.2, 3.6, 1.5), (2.0, 1.0, 1.3)] * 3
    parts = [render(box, 10, seed, place) for seed, place in enumerate(places)]

    def qualities_db(outputs):
        inner = slice(8000, -2000)
        return np.array(
            [
                sdr_db(o[inner], part.target[0, inner])
                for o, part in zip(outputs.reshape(6, -1), parts, strict=True)
            ]
        )

    audio = np.hstack([part.audio for part in parts])
    followed, spectra = qualities_db(ff.enhance(audio, RATE)), ff.wpe(ff.stft(audio), 9, 2, 2)
    weights = ff.mvdr_weights(*ff.spatial_covariance(spectra, ff.estimate_masks(spectra)))
    assert (
        followed.mean()
        > qualities_db(ff.istft(ff.apply_weights(weights, spectra), audio.shape[1])).mean() + 1
    )
    gains = np.repeat(np.float32([1, 0.05, 0.5, 1, 0.1, 0.05]), audio.shape[1] // 6)
    assert (qualities_db(ff.enhance(gains * audio, RATE)) > followed - 0.7).all()


def test_the_wpe_of_blocking_wiener_follows_the_talker(monkeypatch):
    memories = []
    monkeypatch.setattr(
        dereverberation, "wpe", lambda *_, memory_frames, **__: memories.append(memory_frames)
    )
    for repeats in 1, 3:
        ff.enhance(np.tile(scene().audio[:2], repeats), RATE, method="blocking-wiener")
    assert memories == [None] * 2 + [128] * 2  # one for each band


def test_the_best_reference_is_chosen_once_for_a_recording():
    box = room(ring(4, 0.3))
    audio = np.hstack([np.tile(render(box, talker_m=(x, 2.4, 1.1)).audio, 3) for x in (3.9, 2.1)])
    best = ff.enhance(audio, RATE, reference="best")
    assert any(np.array_equal(best, ff.enhance(audio, RATE, reference=c)) for c in range(4))
