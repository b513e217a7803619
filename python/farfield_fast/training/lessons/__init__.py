"""What each network learns from, and by which loss."""

from farfield_fast.training.lessons.built_in import BuiltInLesson
from farfield_fast.training.lessons.lesson import Lesson
from farfield_fast.training.lessons.paper import PaperLesson
from farfield_fast.training.lessons.postfilter import PostfilterLesson


def lesson_for(network: str, normalization: str, device: str) -> Lesson:
    if network == "paper":
        return PaperLesson(normalization, device)
    return PostfilterLesson(device) if network == "postfilter" else BuiltInLesson(device)
