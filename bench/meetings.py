"""Render the reference meetings: three talkers who overlap, heard by the 7-microphone array.

    meetings.py DATA OUT [--seed 0]

OUT gets meetingN.wav, meetingN.rttm, transcripts.tsv and mix/TURN.wav (each turn cut from the
recording). A turn is named RECORDING-TALKER-START-END, with times in hundredths of a second.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import soundfile as sf

from scenes import CONDITIONS, RATE_HZ, Corpus, diffuse, image, read, test_corpus, unit

MEETINGS, TALKERS, TURNS = 4, 3, 10
NOISE_DB = -20
TICK_SAMPLES = RATE_HZ // 100


def write_meetings(out: Path, corpus: Corpus, seed: int) -> None:
    rng = np.random.default_rng(seed)
    by_talker = defaultdict(list)
    for path, transcript in corpus.utterances:
        by_talker[path.name.split("-")[0]].append((path, transcript))
    names = [name for name, spoken in by_talker.items() if len(spoken) > TURNS // TALKERS]
    (out / "mix").mkdir(parents=True, exist_ok=True)
    lines = ["name\ttranscript"]
    for index in range(MEETINGS):
        recording, room = f"meeting{index}", CONDITIONS["circ7"].room(corpus.data, rng)
        talkers = rng.choice(names, TALKERS, replace=False)
        dry, turns, start = np.zeros((TALKERS, 20 * TURNS * RATE_HZ)), [], 100
        free_from = [0] * TALKERS
        for turn in range(TURNS):
            seat = turn % TALKERS
            path, transcript = by_talker[talkers[seat]][turn // TALKERS]
            speech = unit(read(path)[0]) * 10 ** (rng.uniform(-3, 3) / 20)
            start, ticks = max(start, free_from[seat]), len(speech) // TICK_SAMPLES
            dry[seat, start * TICK_SAMPLES :][: len(speech)] = speech
            turns.append((talkers[seat], start, start + ticks, transcript))
            free_from[seat] = start + ticks + 1
            start += int(ticks * rng.uniform(0.6, 1.0))
        dry = dry[:, : (max(free_from) + 100) * TICK_SAMPLES]
        mix = unit(sum(image(source, [h]) for source, h in zip(dry, room.talker + room.others, strict=True)))
        ambient = corpus.ambient_noises[rng.integers(len(corpus.ambient_noises))]
        mix += 10 ** (NOISE_DB / 20) * unit(diffuse(ambient, room.distances_m, mix.shape[1], rng))
        mix += 10 ** (-45 / 20) * rng.standard_normal(mix.shape)
        mix *= 0.5 / abs(mix).max()
        sf.write(out / f"{recording}.wav", mix.T, RATE_HZ, "PCM_24")
        with (out / f"{recording}.rttm").open("w", encoding="utf-8") as rttm:
            for talker, first, last, transcript in turns:
                times = f"{first / 100:.2f} {(last - first) / 100:.2f}"
                print("SPEAKER", recording, 1, times, "<NA> <NA>", talker, "<NA> <NA>", file=rttm)
                name = f"{recording}-{talker}-{first:07d}-{last:07d}"
                cut = mix[:, first * TICK_SAMPLES : last * TICK_SAMPLES]
                sf.write(out / "mix" / f"{name}.wav", cut.T, RATE_HZ, "PCM_24")
                lines.append(f"{name}\t{transcript}")
    (out / "transcripts.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    write_meetings(args.out, test_corpus(args.data), args.seed)
