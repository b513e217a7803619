"""Run under emulation of a processor without AVX: one stray instruction would crash it."""

import numpy as np
import soundfile

import farfield_fast as ff

assert ff.instruction_sets() == ["baseline"], ff.instruction_sets()
audio = soundfile.read("examples/kitchen.flac", 16000, dtype="float32")[0].T[[0, 3]]
for dtype in np.float32, np.float64:
    for options in {}, {"method": "gev"}, {"method": "blocking-wiener"}:
        assert ff.enhance(audio.astype(dtype), 16000, **options).std() > 0
for options in {"mode": "frame"}, {"mode": "segment"}, {"mode": "frame", "method": "blocking-wiener"}:
    assert ff.enhance(audio, 16000, **options).std() > 0
print("the baseline kernels run")
