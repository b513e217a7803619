"""Holds a build of examples/c/enhance_pcm.c, given as a command, to this machine's Python stream."""

import subprocess
import sys

import numpy as np
import soundfile

import farfield_fast as ff

pcm = soundfile.read("examples/kitchen.flac", 40000, dtype="int16")[0]
stream = ff.Stream(pcm.shape[1], 16000)
expected = 32768 * np.concatenate([stream.process(pcm.T), stream.flush()])
output = subprocess.check_output([*sys.argv[1:], str(pcm.shape[1]), "16000"], input=pcm.tobytes())
error_db = 10 * np.log10(np.sum((np.frombuffer(output, "<i2") - expected) ** 2) / np.sum(expected**2))
print(f"{sys.argv[-1]} differs from the Python stream by {error_db:.1f} dB")
sys.exit(0 if error_db < -35 else 1)
