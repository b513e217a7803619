"""The mixture model, `ff.separate` and `farfield separate`."""

import gzip
import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import equations
import farfield_fast as ff
from command import farfield
from equations import error_db
from farfield_fast.meetings import blocks, separation
from scenes import RATE, TURNS, meeting

AUDIO, IMAGES = meeting()
NAMES = ["m-ann-0000050-0000640", "m-bob-0000400-0000990", "m-cy-0000700-0000900", "m-ann-0001000-0001010"]
LINES = [
    f"SPEAKER m 1 {start} {end - start:.2f} <NA> <NA> {talker} <NA> <NA>" for talker, start, end in TURNS
]


def span_of(turn):
    return slice(round(turn[1] * RATE), round(turn[2] * RATE))


def purity_db(output, turn):
    """How much more of the output the turn's talker explains than the others do, by a filter in each bin."""
    heard = ff.stft(output.astype(float))[:, 10:243]
    images = np.array([ff.stft(image[0, span_of(turn)])[:, 10:243] for image in IMAGES.values()])
    gains = np.einsum("fkt,tf->kf", np.linalg.pinv(images.T, 1e-3), heard)
    powers = (abs(gains[:, None] * images) ** 2).sum(axis=(1, 2))
    own = powers[list(IMAGES).index(turn[0])]
    return 10 * np.log10(own / (powers.sum() - own))


def assert_separated(outputs, turns=TURNS, gain_db=8):
    for turn, output in list(zip(turns, outputs, strict=True))[:3]:
        assert purity_db(output.audio, turn) > purity_db(AUDIO[0, span_of(turn)], turn) + gain_db


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("m.wav", AUDIO.T, RATE, "FLOAT")
    Path("m.rttm").write_text("\n".join(LINES))
    return tmp_path


def assert_written(folder="out"):
    assert sorted(path.stem for path in Path(folder).glob("*.wav")) == sorted(NAMES)
    for name, turn in zip(NAMES, ff.separate(AUDIO, RATE, TURNS), strict=True):
        assert error_db(soundfile.read(f"{folder}/{name}.wav")[0], turn.audio) < -60


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("dtype", "limit_db"), [(np.complex128, -100), (np.complex64, -50)])
@pytest.mark.parametrize(
    ("channels", "classes", "per_bin", "free"),
    [(6, 4, False, 0), (2, 1, False, 0), (3, 7, True, 0), (5, 2, False, 2), (4, 3, True, 3)],
)
def test_the_mixture_model_follows_its_equations(dtype, limit_db, channels, classes, per_bin, free):
    spectra, rng = ff.stft(AUDIO[:channels].astype(float))[:, 200:531, 9::40], np.random.default_rng(0)
    prior = (
        rng.random((classes, *spectra.shape[1:]))
        if per_bin
        else np.repeat(rng.random((classes, 6)) < 0.7, 60, 1)[:, :331] * 1.0
    )
    prior[-1] = 1
    masks = ff.cacgmm(spectra.astype(dtype), prior, 3, free_iterations=free)
    assert masks.dtype == np.empty(0, dtype).real.dtype
    assert error_db(masks, equations.cacgmm(spectra, prior, 3, free)) < limit_db


def test_the_mixture_model_survives_silence_copies_and_idle_classes():
    spectra, prior = ff.stft(AUDIO[[0, 1, 1, 2], :32000]), np.ones((3, 128))
    spectra[3], spectra[:, 40:60], prior[0], prior[:, :5] = 0, 0, 0, 0
    masks = ff.cacgmm(spectra, prior)
    assert not masks[0].any()
    np.testing.assert_allclose(masks.sum(0), np.broadcast_to(prior[1, :, None], masks.shape[1:]), atol=1e-5)
    np.testing.assert_array_equal(ff.cacgmm(spectra, prior, threads=1), masks)
    with pytest.raises(ValueError, match=r"prior needs shape.*\(128, 513\), got \(3, 127\)"):
        ff.cacgmm(spectra, prior[:, 1:])


@pytest.mark.parametrize("options", [{}, {"max_channels": 4}, {"dereverb": False, "context_s": 0}])
def test_each_turn_holds_its_talker_alone(options):
    outputs = ff.separate(AUDIO, RATE, TURNS, **options)
    assert [output[:3] for output in outputs] == TURNS
    assert [len(output.audio) for output in outputs] == [94400, 94400, 32000, 1600]
    assert_separated(outputs)
    assert 0.3 < outputs[3].audio.std() / IMAGES["ann"][0, span_of(TURNS[3])].std() < 1.5


def test_the_output_keeps_the_timing_and_the_level():
    turn = ("ann", 0.51, 3.0)
    output, image = (
        ff.separate(1e-9 * AUDIO, RATE, [turn, *TURNS], dereverb=False)[0].audio,
        IMAGES["ann"][:, span_of(turn)],
    )
    assert min(error_db(1e9 * output, channel) for channel in image) < -8


def test_times_that_are_a_quarter_second_off():
    turns = [
        (talker, start + shift, end + shift)
        for (talker, start, end), shift in zip(TURNS, [0.25, -0.25, 0.25, 0], strict=True)
    ]
    assert_separated(ff.separate(AUDIO, RATE, turns), turns, gain_db=7)


def test_the_clearest_channels_are_kept():
    noisy = AUDIO + np.float32([[0.4], [0], [0.4], [0], [0], [0]]) * AUDIO.std() * np.random.default_rng(
        1
    ).standard_normal(AUDIO.shape, np.float32)
    chosen, given = (
        ff.separate(noisy, RATE, TURNS, max_channels=4),
        ff.separate(AUDIO[[1, 3, 4, 5]], RATE, TURNS),
    )
    assert error_db(chosen[0].audio, given[0].audio) < -60


def test_faulty_channels_empty_turns_and_more_talkers_than_classes():
    crowd = [(str(number), 10.2 + number / 100, 10.3 + number / 100) for number in range(40)]
    audio = np.vstack([0 * AUDIO[:1], AUDIO])
    audio[2, 9000] = np.nan
    with pytest.warns(ff.InputWarning) as caught:
        outputs = ff.separate(audio, RATE, [*TURNS, ("bob", 20, 21), ("cy", 1, 1), *crowd], iterations=3)
    assert len(caught) == 4
    assert [len(output.audio) for output in outputs[4:]] == [0, 0] + [1600] * 40
    assert_separated(outputs[:4])
    with pytest.raises(ValueError, match="the end of turn 0"):
        ff.separate(AUDIO, RATE, [("ann", 2, 1)])


def test_a_long_turn_is_made_in_pieces_and_memory_follows_the_context(monkeypatch):
    for module in blocks, separation:
        monkeypatch.setattr(module, "LONGEST_BLOCK_S", 2.5)
    assert_separated(ff.separate(AUDIO, RATE, TURNS, context_s=4))
    peaks = []
    for repeats in 1, 4:
        audio = np.tile(AUDIO[:2], repeats)
        tracemalloc.start()
        (output,) = ff.separate(audio, RATE, [("ann", 0, 11 * repeats)], context_s=2, iterations=2)
        peaks.append(tracemalloc.get_traced_memory()[1] - output.audio.nbytes)
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_the_mixture_model_makes_no_copy_of_spectra_that_are_a_slice():
    spectra = ff.stft(AUDIO)[..., :500]
    tracemalloc.start()
    masks = ff.cacgmm(spectra, np.ones((2, spectra.shape[1]), np.float32), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < masks.nbytes + spectra.nbytes / 2


def test_the_mixture_model_refuses_spectra_whose_whole_power_overflows():
    with pytest.raises(ValueError, match="overflowing"):
        ff.cacgmm(np.full((2, 100, 100), 1e18, np.complex64), np.ones((2, 100), np.float32))


def test_the_command_writes_turns_and_a_manifest_and_resumes(folder):
    assert farfield("separate", "m.wav", "--rttm", "m.rttm", "-o", "out") == ""
    assert_written()
    listed = [
        json.loads(line)
        for line in gzip.decompress(Path("out/supervisions.jsonl.gz").read_bytes()).splitlines()
    ]
    assert {(item["id"], item["speaker"]) for item in listed} == {
        (name, name.split("-")[1]) for name in NAMES
    }
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    Path(f"out/{NAMES[1]}.wav").unlink()
    assert "3 outputs were finished" in farfield("separate", "m.wav", "--rttm", "m.rttm", "-o", "out")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_rttm_as_people_have_it(folder):
    lines = [
        ";; a comment",
        "SPKR-INFO m 1 <NA> <NA> <NA> unknown ann <NA> <NA>",
        "",
        LINES[0].replace(" m ", " other "),
    ]
    lines += ["\t".join(line.split()[:8]) for line in [*reversed(LINES), LINES[0]]]
    Path("m.rttm").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert "not given: other" in farfield("separate", "m.wav", "--rttm", "m.rttm", "-o", "out")
    assert_written()
    assert len(ff.separate(AUDIO, RATE, "m.rttm", recording="m", iterations=1)) == 5
    with pytest.raises(ValueError, match="m, other"):
        ff.separate(AUDIO, RATE, "m.rttm")


def test_several_arrays_with_supervisions_and_worn_microphones_left_out(folder):
    Path("day").mkdir()
    for channel, samples in enumerate(AUDIO):
        soundfile.write(f"day/m_U0{channel // 3 + 1}.CH{channel % 3 + 1}.wav", samples, RATE, "FLOAT")
    soundfile.write("day/m_P05.wav", IMAGES["ann"][:2].T, RATE)
    items = [
        {
            "id": f"u{n}",
            "recording_id": "m",
            "start": t[1],
            "duration": t[2] - t[1],
            "speaker": t[0],
            "text": "é",
        }
        for n, t in enumerate(TURNS)
    ]
    Path("turns.jsonl").write_text("\n".join(map(json.dumps, items)))
    assert "m_P05 is left out" in farfield("separate", "day", "--supervisions", "turns.jsonl", "-o", "out")
    assert_written()
    first = json.loads(gzip.decompress(Path("out/supervisions.jsonl.gz").read_bytes()).splitlines()[0])
    assert (first["id"], first["text"]) == ("u0", "é")


def test_a_recording_under_another_name(folder):
    Path("m.wav").rename("take 2.wav")
    assert "--recording" in farfield("separate", "take 2.wav", "--rttm", "m.rttm", "-o", "out", status=1)
    farfield("separate", "take 2.wav", "--rttm", "m.rttm", "-o", "out", "--recording", "m")
    assert_written()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (LINES[0].replace("ann", "ann lee"), "space"),
        (LINES[0].replace(" m ", " m 2 ").rsplit(maxsplit=2)[0], "space"),
        (LINES[0].replace("0.5", "0,5"), "not a time"),
        (LINES[0].replace("5.90", "nan"), "not a time"),
        ("m ann 0.5 6.4", "SPEAKER RECORDING"),
    ],
)
def test_a_wrong_line_is_named(folder, line, cause):
    Path("m.rttm").write_text(f"{LINES[1]}\n{line}")
    message = farfield("separate", "m.wav", "--rttm", "m.rttm", "-o", "out", status=1)
    assert "m.rttm, line 2" in message
    assert cause in message


def test_a_talker_cannot_leave_the_folder_and_a_late_turn_is_skipped(folder):
    Path("m.rttm").write_text(LINES[0].replace("ann", "/../../x") + "\n" + LINES[1].replace("4.0", "40.0"))
    assert "is skipped" in farfield("separate", "m.wav", "--rttm", "m.rttm", "-o", "out")
    assert [path.name for path in Path("out").glob("*.wav")] == ["m-%2F..%2F..%2Fx-0000050-0000640.wav"]


@pytest.mark.parametrize(
    ("label", "length_s", "count"), [("ghost", 0.03, 20), ("bob", 0.03, 20), ("twin", 0.5, 4)]
)
def test_false_turns_take_nothing_from_the_real_talker(label, length_s, count):
    false = [(label, start_s, start_s + length_s) for start_s in np.linspace(0.7, 3.2, count)]
    misled, clean = (ff.separate(AUDIO, RATE, turns) for turns in ([*TURNS, *false], TURNS))
    assert abs(20 * np.log10(misled[0].audio[:48000].std() / clean[0].audio[:48000].std())) < 1
    assert_separated(misled[:4])


@pytest.mark.parametrize(("drift_ppm", "offset_s"), [(30, 0), (-100, 0), (60, 0.3)])
def test_an_array_on_another_clock_is_aligned(drift_ppm, offset_s):
    audio, late = AUDIO.copy(), round(offset_s * RATE)
    drifting = soxr.resample(AUDIO[3:].T, 1, 1 + drift_ppm * 1e-6).T
    audio[3:] = np.pad(drifting, [(0, 0), (late, 100)], mode="reflect")[:, : AUDIO.shape[1]]
    with pytest.warns(ff.InputWarning, match="clock of channels 3, 4, 5 runs") as caught:
        both = ff.separate(audio, RATE, TURNS)
    assert int(re.search(r"(\S+) ppm", str(caught[0].message))[1]) == pytest.approx(drift_ppm, abs=5)
    both_db, alone_db = (
        np.mean([purity_db(output.audio, turn) for output, turn in zip(outputs, TURNS[:3], strict=False)])
        for outputs in (both, ff.separate(AUDIO[:3], RATE, TURNS))
    )
    assert both_db > alone_db


def test_channels_are_chosen_before_the_limit_applies_and_may_end_seconds_apart(folder):
    hiss = AUDIO.std() * np.random.default_rng(2).standard_normal((29, AUDIO.shape[1]))
    for n, samples in enumerate([*(np.resize(AUDIO, hiss.shape) + hiss), *AUDIO]):
        soundfile.write(
            f"m_U0{n // 7 + 1}.CH{n % 7 + 1}.wav", samples[: None if n else -3 * RATE], RATE, "FLOAT"
        )
    files = sorted(Path().glob("m_U*.wav"))
    message = farfield("separate", *files, "--rttm", "m.rttm", "-o", "out", "--max-channels", 6)
    assert "of the 35 channels" in message
    assert "3 s shorter" in message
    for name, turn in zip(NAMES[:3], TURNS, strict=False):
        assert (
            purity_db(soundfile.read(f"out/{name}.wav")[0], turn)
            > purity_db(AUDIO[0, span_of(turn)], turn) + 8
        )


def test_a_device_folder_belongs_to_the_meeting_above_it(folder):
    Path("m/mc_plaza_0").mkdir(parents=True)
    for channel, samples in enumerate(AUDIO):
        soundfile.write(f"m/mc_plaza_0/ch{channel}.wav", samples, RATE, "FLOAT")
    assert farfield("separate", "m", "--rttm", "m.rttm", "-o", "out") == ""
    assert_written()


def test_kaldi_lists_keep_each_turn_s_time(folder):
    Path("wav.scp").write_text("m m.wav")
    farfield("separate", "wav.scp", "--rttm", "m.rttm", "-o", "out")
    ids = [name.replace(f"m-{turn[0]}", f"{turn[0]}-m") for name, turn in zip(NAMES, TURNS, strict=True)]
    lines = {f"{name} m {turn[1]} {turn[2]}" for name, turn in zip(ids, TURNS, strict=True)}
    assert set(Path("out/utt2meeting").read_text().splitlines()) == lines


@pytest.mark.filterwarnings("ignore::farfield_fast.InputWarning")
@pytest.mark.parametrize(
    "audio",
    [
        AUDIO[:1],
        AUDIO[:, :9000],
        AUDIO[:, :8001],
        0 * AUDIO,
        1e30 * AUDIO.astype(float),
        np.tile(AUDIO[:1], (3, 1)),
    ],
    ids=["mono", "short", "one sample", "silent", "huge", "copies"],
)
@pytest.mark.parametrize("postfilter", [True, False])
def test_odd_audio_gives_finite_turns_at_its_level(audio, postfilter):
    output, heard = (
        ff.separate(audio, RATE, TURNS, postfilter=postfilter)[0].audio,
        audio[:, span_of(TURNS[0])],
    )
    assert (output.shape, output.dtype) == (heard.shape[1:], audio.dtype)
    assert abs(output).max() <= 3 * abs(audio).max()
    assert output.any() == audio.any()


@pytest.mark.parametrize(("rate", "output_rate"), [(8000, None), (48000, None), (44100, 16000)])
def test_other_rates(rate, output_rate):
    outputs = ff.separate(soxr.resample(AUDIO.T, RATE, rate).T, rate, TURNS, output_rate=output_rate)
    assert_separated([x._replace(audio=soxr.resample(x.audio, output_rate or rate, RATE)) for x in outputs])
