"""Word error rates of `farfield enhance` on the reference scenes.

    accuracy.py DATA WORK [--systems unprocessed offline frame] [--conditions circ7 pair] [--seed 0]

WORK keeps the scenes and the enhanced audio. Tune on other seeds than 0, which the docs report.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import mean

import numpy as np
import soundfile

from scenes import CONDITIONS, RATE_HZ, write_condition
from wer import MODELS, word_error_rate

FAR = ["circ7", "circ8_moving", "circ4"]
SYSTEMS = {
    "unprocessed": None,
    "offline": [],
    "joined": [],  # offline, on all scenes as one long file, which is then cut up again
    "gev": ["--method", "gev"],
    "frame": ["--mode", "frame"],
    "segment": ["--mode", "segment"],
    "segment-zero-delay": ["--mode", "segment", "--zero-delay"],
    "blocking-wiener": ["--method", "blocking-wiener"],
    "blocking-wiener-eq19": ["--method", "blocking-wiener", "--noise-estimate", "all-pass"],
    "blocking-wiener-live": ["--method", "blocking-wiener", "--mode", "frame"],
}


def outputs_of(system: str, scenes: Path) -> Path:
    if SYSTEMS[system] is None:
        return scenes / "mix"
    command = [sys.executable, "-m", "farfield_fast", "enhance", "--overwrite", *SYSTEMS[system]]
    if system != "joined":
        subprocess.run([*command, scenes / "mix", "-o", f"{scenes / system}/"], check=True)
        return scenes / system
    mixes = {path.name: soundfile.read(path)[0] for path in sorted((scenes / "mix").iterdir())}
    soundfile.write(scenes / "long.wav", np.concatenate(list(mixes.values())), RATE_HZ, "PCM_24")
    subprocess.run([*command, scenes / "long.wav", "-o", scenes / system / "long.wav"], check=True)
    with soundfile.SoundFile(scenes / system / "long.wav") as output:
        for name, mix in mixes.items():
            soundfile.write(scenes / system / name, output.read(len(mix)), RATE_HZ, "PCM_24")
    return scenes / system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["unprocessed", "offline"])
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=list(CONDITIONS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["wav2vec2", "whisper-base"])
    parser.add_argument("--by-snr", action="store_true")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    work = args.work / f"seed{args.seed}-count{args.count}"
    for name in args.conditions:
        if not (work / name / "transcripts.tsv").exists():
            write_condition(args.data, work, name, args.count, args.seed)
    for system in args.systems:
        folders = {name: outputs_of(system, work / name) for name in args.conditions}
        for model in args.models:
            scores = {}
            for name, folder in folders.items():
                transcripts = work / name / "transcripts.tsv"
                scores[name] = word_error_rate(model, transcripts, folder)
                for snr_db in CONDITIONS[name].snrs_db if args.by_snr else ():
                    scores[f"{name}@{snr_db}dB"] = word_error_rate(
                        model, transcripts, folder, f"_snr{snr_db}"
                    )
            if all(name in scores for name in FAR):
                scores["far"] = mean(scores[name] for name in FAR)
            print(
                system,
                model,
                *(f"{name} {score:.2f}" for name, score in scores.items()),
                sep="  ",
                flush=True,
            )


if __name__ == "__main__":
    main()
