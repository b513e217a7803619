"""Training, and the Torch side of what the core also computes."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile

import equations
import farfield_fast as ff
from equations import error_db
from farfield_fast.masks import run_network
from scenes import RATE, rumble, scene, voice

torch = pytest.importorskip("torch")

from farfield_fast.training import criteria, examples, export, network, sounds, trainer  # noqa: E402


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
    model, spectra = network.MaskNetwork(), ff.stft(scene().audio[:, :30000])
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
        features = torch.tensor(equations.features(spectra), dtype=torch.float32).mT[:, None]
        logits, _ = model(features, model.initial_state(1))
    expected = logits[:, 0].sigmoid().permute(2, 0, 1).numpy() @ equations.band_interpolation().T
    expected[[0, 2]] *= np.minimum(np.arange(1, len(features) + 1) / 20, 1)[:, None] ** 3
    assert expected.std() > 0.03
    np.testing.assert_allclose(run_network(spectra, export.weights_file(model)), expected, atol=1e-3)


def test_the_differentiable_beamformer_matches_the_kernels():
    spectra = ff.stft(scene().audio.astype(np.float64))
    masks = np.array(ff.estimate_masks(spectra))
    expected = ff.apply_weights(ff.mvdr_weights(*ff.spatial_covariance(spectra, masks)), spectra)
    output = criteria.mvdr(*(torch.tensor(array.transpose(2, 0, 1)) for array in (spectra, masks)))
    assert error_db(output.numpy().T, expected) < -100


@pytest.mark.parametrize("criterion", ["cross-entropy", "log-mel"])
def test_each_criterion_falls(folders, criterion):
    banks = (sounds.SoundBank([folders / name], folders / "cache") for name in ("speech", "noise"))
    batch = [next(e for e in examples.Examples(*banks, seed=(1,)) if e.spectra.shape[1] >= 4)]
    learner = trainer.Trainer(trainer.Recipe(200, 1, criterion == "log-mel", 0), "cpu")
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
