"""The core's stream with masks from outside."""

import numpy as np

from farfield_fast import _core
from farfield_fast._arrays import RealArray
from farfield_fast.networks.feeds import ArrayFeed, Feed, NetworkFeed
from farfield_fast.networks.network import Network

_LONGEST_PIECE_HOPS = 128


class FedStream(_core.Stream):
    """Holds the audio back until its masks are known."""

    def __init__(self, config: _core.StreamConfig, weights: bytes, masks: Network | RealArray) -> None:
        super().__init__(config, weights)
        self._channels, (self._segment, self._span) = config.channels, self.segment_frames()
        self._feed: Feed = (
            NetworkFeed(masks, config.channels, config.rate_hz, self._span * self.hop())
            if isinstance(masks, Network)
            else ArrayFeed(masks, 2 * self.hop() + 1)
        )
        self._most_samples = np.inf if isinstance(masks, Network) else masks.shape[1] * self.hop()
        self.reset()

    def reset(self) -> None:
        super().reset()
        self._feed.reset()
        self._held: RealArray = np.empty((self._channels, 0), np.float32)
        self._fed, self._offsets = 0, np.zeros((self._channels, 1), np.float32)

    def latency(self) -> int:
        return super().latency() + self._feed.wait_samples

    def process(self, audio: RealArray, out: RealArray, /) -> int:
        if self._fed + len(out) > self._most_samples:
            raise ValueError(f"the masks end after {self._most_samples} samples, but the audio goes on")
        sound = abs(audio) <= _core.LARGEST_SAMPLE
        events = 0 if sound.all() else _core.REPLACED_SAMPLES
        audio = np.where(sound, audio, 0) if events else audio
        self._offsets += (audio.sum(axis=1, keepdims=True) - len(out) * self._offsets) / (
            len(out) + 16 * self.hop()
        )
        return events | self._advance(audio, out)

    def flush(self, out: RealArray, /) -> None:
        # A step from a channel's offset to zero would click.
        self._advance(np.repeat(self._offsets, len(out), axis=1), out)
        self.reset()

    def _advance(self, audio: RealArray, out: RealArray) -> int:
        events, done, hop, wait = 0, 0, self.hop(), self._feed.wait_samples
        while done < len(out):
            period = hop * (self._segment if self._feed.whole_segments else _LONGEST_PIECE_HOPS)
            count = min(len(out) - done, period - self._fed % period + wait - self._held.shape[1])
            events |= self._advance_piece(audio[:, done : done + count], out[done : done + count])
            done += count
        return events

    def _advance_piece(self, audio: RealArray, out: RealArray) -> int:
        usable = [c for c in range(self._channels) if self.channel_status(c).name == "usable"]
        self._feed.push(audio, usable)
        held = np.concatenate([self._held, audio], axis=1)
        count = max(held.shape[1] - self._feed.wait_samples, 0)
        first, end = self._fed // self.hop(), (self._fed + count) // self.hop()
        if self._feed.whole_segments and end > first:
            first = end if end % self._segment else max(end - self._span, 0)
        self._held, self._fed = held[:, count:], self._fed + count
        out[: len(out) - count] = 0
        audio, out = held[:, :count], out[len(out) - count :]
        if end == first:
            return super().process(audio, out)
        return self.process_with_masks(audio, self._feed.take(first, end - first), out)
