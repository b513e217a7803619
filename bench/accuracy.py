"""Word error rates of `farfield enhance` on the reference scenes.

    accuracy.py DATA WORK [--systems unprocessed offline frame] [--conditions circ7 pair] [--seed 0]

WORK keeps the scenes and the enhanced audio. Tune on other seeds than 0, which the docs report.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import mean

import numpy as np
import soundfile

import farfield_fast as ff
from conditions import FAR, RENDERERS, SKIPPED_S, rendered
from denoisers import by_beamformit, by_deepfilternet
from everyday_scenes import WAKE_END_S, WAKE_WORD_S
from races.echo import speex_cancelled, webrtc_cancelled
from scenes import CONDITIONS, RATE_HZ
from wer import MODELS, word_error_rate

SYSTEMS = {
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


def held(audio: np.ndarray, **look_back: float) -> np.ndarray:
    stream, end = ff.Stream(len(audio), RATE_HZ), round(WAKE_END_S * RATE_HZ)
    before = stream.process(audio[:, :end])
    stream.hold_beam(**look_back)
    return np.concatenate([before, stream.process(audio[:, end:]), stream.flush()])[stream.latency_samples :]


# What the command cannot do: the kinds of audio that each takes, and its function of them.
CALLS = {
    "held": (["mix"], partial(held, since_s=WAKE_WORD_S)),
    "held-plain": (["mix"], held),
    "muted": (["muted"], partial(ff.enhance, sample_rate=RATE_HZ, mode="frame")),
    "speex": (["mix", "playback"], lambda *heard: ff.enhance(speex_cancelled(*heard), RATE_HZ, mode="frame")),
    "aec3": (["mix", "playback"], webrtc_cancelled),
    "beamformit": (["mix"], by_beamformit),
    "deepfilternet": (["mix"], by_deepfilternet),
}


def outputs_of(system: str, scenes: Path) -> Path:
    if system == "unprocessed":
        return scenes / ("plain" if (scenes / "plain").exists() else "mix")
    if system in CALLS:
        kinds, call = CALLS[system]
        (scenes / system / "out").mkdir(parents=True, exist_ok=True)
        for path in (scenes / "mix").iterdir():
            heard = (
                soundfile.read(scenes / kind / path.name, dtype="float32", always_2d=True)[0].T
                for kind in kinds
            )
            soundfile.write(scenes / system / "out" / path.name, call(*heard), RATE_HZ, "FLOAT")
        return scenes / system / "out"
    command = [sys.executable, "-m", "farfield_fast", "enhance", "--overwrite", *SYSTEMS[system]]
    if (scenes / "playback").exists():
        command += ["--playback", scenes / "playback"]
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
    parser.add_argument(
        "--systems", nargs="+", choices=["unprocessed", *SYSTEMS, *CALLS], default=["unprocessed", "offline"]
    )
    parser.add_argument("--conditions", nargs="+", choices=RENDERERS, default=list(CONDITIONS))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["wav2vec2", "whisper-base"])
    parser.add_argument("--by-snr", action="store_true")
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    scenes = {name: rendered(args.data, args.work, name, args.count, args.seed) for name in args.conditions}
    for system in args.systems:
        folders = {name: outputs_of(system, scenes[name]) for name in args.conditions}
        for model in args.models:
            scores = {}
            for name, folder in folders.items():
                transcripts = scenes[name] / "transcripts.tsv"
                scores[name] = word_error_rate(model, transcripts, folder, skipped_s=SKIPPED_S.get(name, 0))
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
