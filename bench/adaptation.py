"""Noise-adaptive training (Maas et al. 2011, section 2.3) of wav2vec2's lowest layers, with `farfield mix`.

    adaptation.py DATA WORK [--utterances 440] [--seed 0]

The training speech has no transcripts, so it is model-labelled: by wav2vec2 itself, on the clean
speech. The recogniser is scored with and without the front end. A GPU is used if there is one.
"""

import argparse
import copy
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile
import torch
from tqdm import tqdm

from accuracy import outputs_of
from conditions import rendered
from scenes import RATE_HZ, read_tsv
from wer import Wav2vec2, error_rate, heard_in

LOWEST_LAYERS, BATCH, LEARNING_RATE, UTTERANCE_S = 4, 4, 5e-5, 5
FIXED_CONVOLUTIONS = 3  # of seven; they only form a filterbank, and are a third of the work
CONDITIONS = ["pair", "hall2", "hall1"]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Recogniser(Wav2vec2):
    def adapted(self, examples: list[tuple[Path, str]], rng: np.random.Generator) -> "Recogniser":
        """The later convolutions and the lowest layers of the transformer learn, for one epoch."""
        pupil = copy.deepcopy(self)
        body = pupil.model.requires_grad_(False).wav2vec2
        convolutions = body.feature_extractor.conv_layers[FIXED_CONVOLUTIONS:]
        lowest = [convolutions, body.feature_projection, *body.encoder.layers[:LOWEST_LAYERS]]
        parameters = list(torch.nn.ModuleList(lowest).requires_grad_().parameters())
        optimiser = torch.optim.AdamW(parameters, LEARNING_RATE, fused=True)
        batches = np.array_split(rng.permutation(len(examples)), -(-len(examples) // BATCH))
        for step, batch in enumerate(tqdm(batches, "adapting")):
            pupil.loss([examples[index] for index in batch]).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            rate = min((step + 1) / 20, 2 * (1 - step / len(batches)), 1)
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * rate
            optimiser.step()
            optimiser.zero_grad()
        return pupil

    def loss(self, examples: list[tuple[Path, str]]) -> torch.Tensor:
        scores = self.scores([heard_in(path) for path, _ in examples]).log_softmax(-1).transpose(0, 1)
        # The recogniser ends its last word with a separator too.
        labels = [torch.tensor(self.processor.tokenizer(f"{text}|").input_ids) for _, text in examples]
        lengths = [len(scores)] * len(labels), [len(label) for label in labels]
        return torch.nn.functional.ctc_loss(
            scores, torch.cat(labels).to(DEVICE), *lengths, zero_infinity=True
        )


def write_clean_corpus(speech: Path, folder: Path, count: int, recogniser: Recogniser) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # The read English, which the recogniser can label.
    paths = [
        speech / row["path"] for row in read_tsv(speech / "manifest.tsv") if "librispeech" in row["source"]
    ]
    long_enough = [path for path in paths if soundfile.info(path).duration > UTTERANCE_S]
    listed, texts, rng = [], [], np.random.default_rng(0)
    for number in range(count):
        path, samples = long_enough[number % len(long_enough)], UTTERANCE_S * RATE_HZ
        audio = soundfile.read(
            path, samples, rng.integers(soundfile.info(path).frames - samples), dtype="float32"
        )[0]
        soundfile.write(folder / f"{number:04}.wav", audio, RATE_HZ)
        listed.append(f"{number:04} {number:04}.wav\n")
        texts.append(f"{number:04} {recogniser.transcribe(heard_in(folder / f'{number:04}.wav'))}\n")
    (folder / "text").write_text("".join(texts))
    (folder / "wav.scp").write_text("".join(listed))


def mixtures(clean: Path, noise: Path, folder: Path) -> list[tuple[Path, str]]:
    command = [sys.executable, "-m", "farfield_fast", "mix", clean / "wav.scp", "-o", folder]
    subprocess.run([*command, "--noise", noise, "--snr=-3,3,9", "--microphones", "2"], check=True)
    texts = [line.partition(" ")[::2] for line in (folder / "text").read_text().splitlines()]
    return [(folder / f"{key}.wav", text) for key, text in texts if text]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--utterances", type=int, default=440)
    parser.add_argument("--count", type=int, default=40, help="of each condition's scenes")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    work, recogniser = args.work / f"adaptation{args.utterances}", Recogniser(DEVICE)
    if not (work / "clean" / "wav.scp").exists():
        write_clean_corpus(args.data / "speech" / "train", work / "clean", args.utterances, recogniser)
    examples = mixtures(work / "clean", args.data / "noise" / "train", work / "mixtures")
    tests = {}
    for condition in CONDITIONS:
        scenes = rendered(args.data, args.work, condition, args.count, args.seed)
        rows = read_tsv(scenes / "transcripts.tsv")
        for system in "unprocessed", "offline":
            if (condition, system) == ("hall2", "unprocessed"):  # the same microphone as hall1's
                continue
            folder = outputs_of(system, scenes)
            tests[f"{condition}, {system}"] = [
                (row["transcript"], folder / f"{row['name']}.wav") for row in rows
            ]

    def report(name: str, listener: Recogniser) -> None:
        rates = (
            error_rate((text, listener.transcribe(heard_in(path))) for text, path in test)
            for test in tests.values()
        )
        print(f"| {name} | {' | '.join(f'{rate:.1f}' for rate in rates)} |", flush=True)

    print(f"| adapted on | {' | '.join(tests)} |\n{'|---' * (len(tests) + 1)}|")
    report("nothing", recogniser)
    report("enhanced mixtures", recogniser.adapted(examples, np.random.default_rng(0)))


if __name__ == "__main__":
    main()
