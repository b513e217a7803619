"""Training, and the Torch side of what the core also computes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import equations
import farfield_fast as ff
from equations import error_db
from farfield_fast.masks.built_in import masks_and_presence, read_weights
from scenes import RATE, rumble, scene, voice

torch = pytest.importorskip("torch")

from farfield_fast.simulation import sounds  # noqa: E402
from farfield_fast.training import criteria, examples, export, network, onnx_export, trainer  # noqa: E402
from farfield_fast.training.lessons import masks as masks_lesson  # noqa: E402
from farfield_fast.training.paper_network import PaperNetwork  # noqa: E402


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("sounds")
    for name, sound, rate in ("speech", voice(), RATE), ("noise", 0.05 * rumble(30000, 0), 22050):
        (root / name).mkdir()
        soundfile.write(root / name / "sound.wav", sound, rate)
    return root


@pytest.mark.usefixtures("instruction_set")
def test_the_native_network_matches_torch():
    torch.manual_seed(0)
    model, spectra = network.BandNetwork(masks_lesson.SHAPE), ff.stft(scene().audio[:, :30000])
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
        model = export.network_from(export.weights_file(model))  # rounded as the file has it
        features = torch.tensor(equations.features(spectra), dtype=torch.float32).mT[:, None]
        logits = model(features, model.initial_state(1))[0][:, 0]
    expected = logits[..., :3].sigmoid().permute(2, 0, 1).numpy() @ equations.band_interpolation().T
    assert expected.std() > 0.03
    masks, presence = masks_and_presence(spectra, export.weights_file(model))
    np.testing.assert_allclose(masks, expected, atol=1e-3)
    np.testing.assert_allclose(presence, logits[..., 3].mean(1).sigmoid(), atol=1e-3)


def test_a_weights_file_holds_the_network_to_bfloat16():
    torch.manual_seed(0)
    model, features = network.BandNetwork(masks_lesson.SHAPE), torch.randn(20, 1, 96, 11)
    with torch.no_grad():
        own, stored = (
            m(features, m.initial_state(1))[0]
            for m in (model, export.network_from(export.weights_file(model)))
        )
    assert error_db(stored.numpy(), own.numpy()) < -40


def test_the_differentiable_beamformer_matches_the_kernels():
    spectra = ff.stft(scene().audio.astype(np.float64))
    masks = np.array(ff.estimate_masks(spectra))
    expected = ff.apply_weights(ff.mvdr_weights(*ff.spatial_covariance(spectra, masks)), spectra)
    output = criteria.mvdr(*(torch.tensor(array.transpose(2, 0, 1)) for array in (spectra, masks)))
    assert error_db(output.numpy().T, expected) < -100


def test_the_differentiable_live_beamformer_matches_frame_mode_where_blocks_end():
    spectra = ff.stft(scene().audio.astype(np.float64))[:, :320]
    masks = np.array(ff.estimate_masks(spectra))
    expected = ff.OnlineMvdr(4, 513).process(spectra, *masks)
    output = criteria.live_mvdr(*(torch.tensor(array.transpose(2, 0, 1)) for array in (spectra, masks)))
    assert error_db(output.numpy().T[39::40], expected[39::40]) < -20


@pytest.mark.parametrize("criterion", ["cross-entropy", "log-mel"])
def test_each_criterion_falls(folders, criterion):
    banks = (
        sounds.SoundBank(sorted((folders / name).iterdir()), folders / "cache")
        for name in ("speech", "noise")
    )
    learner = trainer.Trainer(trainer.Recipe(1000, 1, criterion == "log-mel", 0), "cpu")
    if criterion == "log-mel":  # it starts late, on a network that already tells speech from noise
        learner.step = round(1000 * learner.lesson.cross_entropy_share)
        learner.network.load_state_dict(export.network_from(read_weights(None)).state_dict())
    supply = examples.Examples(*banks, learner.lesson.syllabus, seed=(1,))
    batch = [next(e for e in supply if "spectra" in e and e["spectra"].shape[1] >= 4)]
    losses = [step[criterion] for step in (learner.learn(batch) for _ in range(70)) if criterion in step]
    assert losses[-1] < 0.97 * losses[0]


def test_the_command_trains_resumes_and_gives_usable_weights(folders, tmp_path):
    def train(steps):
        inputs = ["--speech", folders / "speech", "--noise", folders / "noise"]
        command = [sys.executable, "-m", "farfield_fast", "train", *inputs, "-o", tmp_path, "--batch=2"]
        subprocess.run([*command, f"--steps={steps}"], check=True)
        return torch.load(tmp_path / "checkpoint.pt", weights_only=True)

    first, second = train(2), train(3)
    assert (first["step"], second["step"]) == (2, 3)
    assert second["optimisers"][1]["state"][0]["step"] == 3
    output = ff.enhance(scene().audio, RATE, masks=tmp_path / "masks.ffw")
    assert np.isfinite(output).all()
    assert not np.array_equal(output, ff.enhance(scene().audio, RATE))
    exported = ff.estimate_masks(ff.stft(scene().audio), tmp_path / "masks.onnx")
    np.testing.assert_allclose(
        exported, ff.estimate_masks(ff.stft(scene().audio), tmp_path / "masks.ffw"), atol=1e-3
    )


def test_training_can_start_from_a_weights_file(folders, tmp_path):
    (start := tmp_path / "start.ffw").write_bytes(read_weights(None, "postfilter"))

    def train(name):
        recipe = trainer.Recipe(1, 1, True, 0, name, start_from=start)
        return trainer.train([folders / "speech"], [folders / "noise"], tmp_path / name, recipe, "cpu", 0)[0]

    (tmp_path / "postfilter").mkdir()
    taught = ff.enhance(scene().audio, RATE, postfilter=train("postfilter"))
    assert -200 < error_db(taught, ff.enhance(scene().audio, RATE)) < -30
    with pytest.raises(ValueError, match="weights of a postfilter"):
        train("built-in")
    with pytest.raises(ValueError, match="no weights file"):
        train("paper")
    start.write_bytes((Path(__file__).parent / "released" / "postfilter-1.ffw").read_bytes())
    (tmp_path / "postfilter" / "checkpoint.pt").unlink()
    with pytest.raises(ValueError, match="lacks outputs"):
        train("postfilter")


@pytest.mark.parametrize("name", ["paper", "postfilter"])
def test_the_other_networks_learn_and_are_usable(folders, tmp_path, name):
    banks = (
        sounds.SoundBank(sorted((folders / kind).iterdir()), folders / "cache")
        for kind in ("speech", "noise")
    )
    learner = trainer.Trainer(trainer.Recipe(12, 1, True, 0, name, "intra-frame"), "cpu")
    batch = [next(iter(examples.Examples(*banks, learner.lesson.syllabus, seed=(2,))))]
    losses = [learner.learn(batch) for _ in range(12)]
    first = next(iter(losses[0]))
    assert losses[9][first] < losses[0][first]
    assert ("log-mel" in losses[-1]) == (name == "paper")
    model = {"masks" if name == "paper" else "postfilter": learner.lesson.export(tmp_path)[-1]}
    assert error_db(ff.enhance(scene().audio[::2], RATE, **model), ff.enhance(scene().audio[::2], RATE)) > -30

    learner.save(tmp_path / "checkpoint.pt")
    with pytest.raises(ValueError, match="not the built-in one"):
        trainer.Trainer(trainer.Recipe(1, 1, True, 0), "cpu").load(tmp_path / "checkpoint.pt")


@pytest.mark.parametrize(("name", "role"), [("built-in", "masks"), (None, "masks"), ("postfilter",) * 2])
def test_a_version_1_checkpoint_resumes_at_its_own_sizes(folders, tmp_path, name, role):
    recipe, path = trainer.Recipe(9, 1, False, 0, name or "built-in"), tmp_path / "checkpoint.pt"
    # The layers of version 1, with their names. Both networks had three outputs.
    old = trainer.lesson_for(recipe.network, "utterance", network.Shape(role), "cpu")
    optimisers = old.optimisers()
    old.network(torch.randn(5, 1, 96, 7), old.network.initial_state(1))[0].sum().backward()
    for optimiser in optimisers:
        optimiser.step()
    contents = {
        "version": 1,
        "step": 7,
        "network": old.network.state_dict(),
        "optimisers": [o.state_dict() for o in optimisers],
    }
    torch.save(contents | ({"lesson": name} if name else {}), path)

    resumed = trainer.Trainer(recipe, "cpu")
    resumed.load(path)
    assert resumed.step == 7
    torch.testing.assert_close(resumed.network.state_dict(), old.network.state_dict())
    weights = trainer.train([folders / "speech"], [folders / "noise"], tmp_path, recipe, "cpu", 0)[0]
    saved = torch.load(path)
    assert (saved["version"], saved["step"], saved["optimisers"][1]["state"][0]["step"]) == (2, 9, 3)
    assert ff.enhance(scene().audio, RATE, **{role: weights}).any()


def test_the_shipped_network_exports_for_files_and_streams(tmp_path):
    assert export.weights_file(export.network_from(read_weights(None))) == read_weights(None)
    subprocess.run([sys.executable, "-m", "farfield_fast", "export", "-o", tmp_path], check=True)
    audio = scene().audio
    masks = ff.estimate_masks(ff.stft(audio))
    for mode, name in ("offline", "masks.onnx"), ("frame", "masks-stream.onnx"):
        expected = ff.enhance(audio, RATE, masks=masks, mode=mode)
        assert error_db(ff.enhance(audio, RATE, masks=tmp_path / name, mode=mode), expected) < -40


@pytest.mark.parametrize("normalization", ["utterance", "online-batch", "intra-frame"])
def test_the_papers_network_gives_the_same_audio_in_every_form(tmp_path, normalization):
    torch.manual_seed(0)
    model, audio = PaperNetwork(normalization), scene(3).audio[:, :40000]
    assert round(sum(p.numel() for p in model.parameters()) / 1e5) == 95
    with torch.no_grad():
        model.head[-1].weight *= 30
        each = model(torch.tensor(abs(ff.stft(audio)))).numpy()
    masks = tuple(np.split(np.median(each, axis=0), 2, axis=1))
    assert masks[0].std() > 0.05
    paths, expected = onnx_export.export_paper(model, tmp_path), ff.enhance(audio, RATE, masks=masks)
    for form in model, *paths:
        assert error_db(ff.enhance(audio, RATE, masks=form), expected) < -40
    for path in paths[1:]:
        streamed = ff.enhance(audio, RATE, masks=path, mode="frame")
        assert error_db(streamed, ff.enhance(audio, RATE, masks=masks, mode="frame")) < -40


@pytest.mark.parametrize("normalization", ["utterance", "online-batch", "intra-frame"])
def test_the_normalisations_follow_the_paper(normalization):
    x, model = np.random.default_rng(0).random((1, 9, 513)), PaperNetwork(normalization)
    given = torch.tensor(x, dtype=torch.float32)
    normalised = model._normalised(given, model.initial_state(given)[0])[0][0, 5].numpy()
    over = {"utterance": x[0], "online-batch": x[0, :6], "intra-frame": x[0, 5]}[normalization]
    np.testing.assert_allclose(normalised, (x[0, 5] - over.mean(0)) / over.std(0), atol=1e-4)
