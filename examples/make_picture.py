"""Draw docs/before-after.png from washing-up.flac. Needs matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile

import farfield_fast as ff

here = Path(__file__).parent
audio, rate_hz = soundfile.read(here / "washing-up.flac", dtype="float32")
panels = {
    "Before: one of six microphones": audio[:, 0],
    "After: farfield enhance": ff.enhance(audio.T, rate_hz),
}
figure, axes = plt.subplots(1, 2, figsize=(10, 2.8), sharey=True, layout="constrained")
for axis, (title, signal) in zip(axes, panels.items(), strict=True):
    level_db = 20 * np.log10(abs(ff.stft(signal, 512))[:, 4:].T + 1e-9)
    extent = 0, len(signal) / rate_hz, 0.125, rate_hz / 2000
    top_db = np.percentile(level_db, 99.9)
    axis.imshow(
        level_db, "magma", vmin=top_db - 45, vmax=top_db, origin="lower", aspect="auto", extent=extent
    )
    axis.set(title=title, xlabel="seconds")
axes[0].set_ylabel("kHz")
figure.savefig(here.parent / "docs" / "before-after.png", dpi=90)
