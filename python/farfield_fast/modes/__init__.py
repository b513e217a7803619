"""The offline, frame and segment modes."""
