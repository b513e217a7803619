"""Plain NumPy statements of what the kernels compute, in double precision."""

import numpy as np


def error_db(actual, expected):
    assert actual.shape == expected.shape
    return 10 * np.log10(np.sum(abs(actual - expected) ** 2) / np.sum(abs(expected) ** 2) + 1e-40)


def stft(audio, size, hop):
    frames = -(-(audio.shape[-1] + size - hop) // hop)
    padded = np.pad(audio.astype(float), [(0, 0), (size - hop, size)])
    pieces = np.lib.stride_tricks.sliding_window_view(padded, size, axis=-1)[:, ::hop][:, :frames]
    return np.fft.rfft(pieces * np.hanning(size + 1)[:-1])


def covariance(spectra, mask):
    spectra = spectra.astype(complex)
    return np.einsum("tf,atf,btf->fab", mask / mask.sum(0), spectra, spectra.conj())


def trace(matrices):
    return np.einsum("fcc->f", matrices).real


def loaded(matrices, loading):
    size = matrices.shape[-1]
    return matrices + loading * trace(matrices)[:, None, None] / size * np.eye(size)


def souden(speech, noise, reference, loading=1e-5):
    ratio = np.linalg.solve(loaded(noise, loading), speech)
    return ratio[..., reference] / trace(ratio)[:, None]


def quadratic(weights, matrices):
    return np.einsum("fa,fab,fb->f", weights.conj(), matrices, weights).real


def ban(weights, noise):
    gain = np.sqrt(quadratic(weights, noise @ noise) / weights.shape[1]) / quadratic(weights, noise)
    return weights * gain[:, None]


def gev(speech, noise, reference):
    whitener = np.linalg.inv(np.linalg.cholesky(noise))
    top = np.linalg.eigh(whitener @ speech @ whitener.conj().mT)[1][..., -1]
    weights = np.einsum("fba,fb->fa", whitener.conj(), top)
    response = np.einsum("fa,fa->f", weights.conj(), speech[..., reference])
    return weights * (response / abs(response))[:, None]


def wpe(spectra, taps, delay, iterations, power_floor=1e-4):
    y = spectra.astype(complex).transpose(2, 0, 1)
    lags = range(delay, delay + taps)
    past = np.concatenate([np.pad(y, [(0, 0), (0, 0), (lag, 0)])[..., : y.shape[2]] for lag in lags], 1)
    x = y
    for _ in range(iterations):
        power = np.mean(abs(x) ** 2, 1, keepdims=True)
        weighted = past / np.maximum(power, power_floor * power.mean(2, keepdims=True))
        x = y - np.linalg.solve(weighted @ past.conj().mT, weighted @ y.conj().mT).conj().mT @ past
    return x.transpose(1, 2, 0)
