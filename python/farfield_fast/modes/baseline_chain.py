"""The offline chain of "delay-sum" and "differential"."""

import numpy as np

from farfield_fast import _core
from farfield_fast._arrays import ComplexArray
from farfield_fast.baselines.delay_sum import delay_and_sum
from farfield_fast.modes.chain import Chain, Window


class DelaySumChain(Chain):
    def beam(self, window: Window) -> ComplexArray:
        return delay_and_sum(window.dry, window.usable.reference)


class DifferentialChain(Chain):
    def beam(self, window: Window) -> ComplexArray:
        spectra, usable = window.dry.astype(np.complex64, copy=False), window.usable
        output = np.empty(spectra.shape[1:], np.complex64)
        _core.switch_beams(
            spectra, usable.points_m[usable.channels].tolist(), self.rate_hz, usable.reference, output
        )
        return output.astype(window.dry.dtype, copy=False)
