"""Choosing the channels to use and the one whose view of the talker the output keeps."""

from typing import NamedTuple

import numpy as np

from farfield_fast._arrays import ComplexArray, check_count
from farfield_fast.geometry import Points, place
from farfield_fast.health import describe_fault, faults_in
from farfield_fast.modes.settings import Settings
from farfield_fast.notes import Notify


class Selection(NamedTuple):
    channels: list[int]
    reference: int  # a position in `channels`
    faults: dict[int, str]
    points_m: Points  # of all channels; empty without a geometry


def select_channels(spectra: ComplexArray, settings: Settings, notify: Notify) -> Selection:
    candidates, points_m = list(range(len(spectra))), np.empty((0, 3))
    faults = _faults_among(candidates, spectra, settings)
    if settings.geometry is not None:
        points_m = place(settings.geometry, len(spectra), [c for c in candidates if c not in faults])
        candidates = np.flatnonzero(~np.isnan(points_m[:, 0])).tolist()
        if len(candidates) < len(spectra):
            faults = _faults_among(candidates, spectra[candidates], settings)
    for channel, fault in faults.items():
        notify(describe_fault(channel, fault))
    channels = [channel for channel in candidates if channel not in faults]
    if len(channels) == 1:
        notify("there is one usable channel, so no beam can be formed")
    if settings.reference is not None and settings.reference != "best":
        wanted = check_count("reference", settings.reference, 0, len(spectra) - 1)
        if wanted in channels:
            return Selection(channels, channels.index(wanted), faults, points_m)
    # The output has the reference's level, so pass over one that is 10 dB below the rest.
    powers = (abs(spectra[:, ::4, 8:248:8]) ** 2).sum(axis=(1, 2))[channels]
    reference = int(np.argmax(powers >= 0.1 * np.sort(powers)[len(powers) // 2]))
    return Selection(channels, reference, faults, points_m)


def _faults_among(channels: list[int], spectra: ComplexArray, settings: Settings) -> dict[int, str]:
    faults = faults_in(spectra) if settings.check_channels else {}
    # A silent stretch says nothing about the microphones.
    return {} if len(faults) == len(spectra) else {channels[place]: fault for place, fault in faults.items()}
