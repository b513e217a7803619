"""How well `fit_blocking_matrix` blocks the talker, beside the best fixed null.

    blocking.py DATA [--seed 0]

The figure is the talker's attenuation minus the noise's, in dB. The blocker sees only the noisy
recordings. The fixed null subtracts one channel from the other at the delay that scores best.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import farfield_fast as ff
from scenes import (
    RATE_HZ,
    SIDES,
    Corpus,
    Room,
    diffuse,
    excerpt,
    image,
    measured,
    read,
    simulated,
    test_corpus,
    unit,
)

SNRS_DB = (0, 5, 10)
PAIR_M = np.array([[-0.08, 0, 0], [0.08, 0, 0]])


def rooms(data: Path, rng: np.random.Generator) -> Iterator[tuple[str, Room]]:
    for azimuth, degrees in ("p00", 0), ("m30", -30), ("p60", 60):
        elsewhere = [name for name in SIDES if name[-8] != azimuth[0] or not degrees]
        room = measured([f"surrey_room_a/az{azimuth}.flac"], elsewhere, data, rng)
        yield f"measured head, {degrees} degrees", room
    for name in "office", "meeting", "booth":
        nearest = sorted((data / "rir" / f"air_{name}_nohead").glob("*.flac"))[1]
        yield f"measured 17 cm pair, {name}, broadside", Room([read(nearest)], [], 0.17 * (1 - np.eye(2)))
    for low, high in (0, 15), (25, 50), (55, 90):
        while True:
            room = simulated(PAIR_M, (0.28, 0.32), (1.0, 2.0), 0, data, rng)
            first, second = abs(room.talker[0]).argmax(axis=1)
            if low <= np.degrees(np.arcsin(min(abs(first - second) * 343 / RATE_HZ / 0.16, 1))) <= high:
                yield f"simulated 16 cm pair, {low} to {high} degrees", room
                break


def talker_and_noise(room: Room, corpus: Corpus, snr_db: int, rng: np.random.Generator) -> np.ndarray:
    path = corpus.utterances[rng.integers(len(corpus.utterances))][0]
    talker = unit(image(np.pad(read(path)[0], (8000, 4800)), room.talker))
    samples, noises = talker.shape[1], corpus.point_noises + corpus.ambient_noises
    parts = [image(excerpt(rng.choice(noises), samples, rng), [h]) for h in room.others]
    noise = unit(sum(parts)) if parts else np.zeros_like(talker)
    if room.distances_m is not None:
        noise += 0.5 * unit(diffuse(rng.choice(corpus.ambient_noises), room.distances_m, samples, rng))
    return 0.05 * np.stack([talker, 10 ** (-snr_db / 20) * unit(noise)])


def best_null_db(parts: np.ndarray) -> float:
    spectra = np.fft.rfft(parts)
    power = (abs(spectra) ** 2).sum(axis=(1, 2))
    fine = 16 * parts.shape[2]
    lags = np.fft.irfft(spectra[:, 0] * spectra[:, 1].conj(), fine)[:, np.arange(-256, 257)] * fine / 2
    talker, noise = 1 - 2 * lags / power[:, None]
    return 10 * np.log10((noise / talker).max())


def blocked_db(blocker: ff.BlockingMatrix, parts: np.ndarray) -> float:
    talker, noise = (blocker.apply(part).var() / part.var() for part in parts)
    return 10 * np.log10(noise / talker)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, corpus = np.random.default_rng(args.seed), test_corpus(args.data)
    print("| pair | best fixed null | fitted to one utterance | fitted to six |\n|---|---|---|---|")
    for name, room in rooms(args.data, rng):
        scenes = [talker_and_noise(room, corpus, snr_db, rng) for snr_db in 2 * SNRS_DB]
        shared = ff.fit_blocking_matrix([parts.sum(0) for parts in scenes], RATE_HZ)
        scores = [
            (
                best_null_db(p),
                blocked_db(ff.fit_blocking_matrix([p.sum(0)], RATE_HZ), p),
                blocked_db(shared, p),
            )
            for p in scenes
        ]
        print("|", name, "|", *(f"{score:.1f} |" for score in np.mean(scores, axis=0)), flush=True)


if __name__ == "__main__":
    main()
