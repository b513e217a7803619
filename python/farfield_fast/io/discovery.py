"""Finding the audio files in a folder."""

from pathlib import Path

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".caf", ".w64", ".rf64", ".au", ".sph"}
)


def find_audio_files(folder: Path) -> list[Path]:
    """Return the audio files under ``folder``, sorted.

    Hidden files are passed over: macOS leaves ``._NAME.wav`` beside each file that it copies.
    """
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in AUDIO_SUFFIXES
        and not path.is_dir()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    if not paths:
        raise ValueError(f"{folder} holds no audio files")
    return paths
