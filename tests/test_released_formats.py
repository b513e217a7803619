"""What users stored with a release opens in this one. released/ holds what release 0.2 shipped."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import farfield_fast as ff
from scenes import EXAMPLES, RATE, level_db, scene, sdr_db

RELEASED = Path(__file__).parent / "released"
MASKS, POSTFILTER = RELEASED / "masks-1.ffw", RELEASED / "postfilter-1.ffw"


@pytest.mark.usefixtures("instruction_set")
def test_version_1_weights_give_the_masks_that_they_gave():
    audio = soundfile.read(EXAMPLES / "kitchen.flac", dtype="float32")[0].T[:4, :48000]
    masks = np.array(ff.estimate_masks(ff.stft(audio), MASKS))
    np.testing.assert_allclose(masks[:, ::6, ::16], np.load(RELEASED / "masks-1.npy"), atol=1e-3)


@pytest.mark.parametrize("mode", ["offline", "frame", "segment"])
def test_version_1_weights_work_in_every_mode(mode):
    audio, target = (part[::2] for part in scene())
    plain, filtered = (
        ff.enhance(audio, RATE, mode=mode, masks=MASKS, postfilter=p) for p in (False, POSTFILTER)
    )
    assert sdr_db(plain, target[0]) > sdr_db(audio[0], target[0]) + 1
    assert sdr_db(filtered, target[0]) > sdr_db(audio[0], target[0]) + 1
    lead_in = slice(4000, 8000)
    assert level_db(filtered[lead_in]) - level_db(filtered) < level_db(plain[lead_in]) - level_db(plain) - 4


def test_version_1_weights_are_refused_in_each_others_place():
    with pytest.raises(ValueError, match="weights of a postfilter"):
        ff.enhance(scene().audio, RATE, masks=POSTFILTER)
    with pytest.raises(ValueError, match="weights of a mask network"):
        ff.enhance(scene().audio, RATE, postfilter=MASKS)
