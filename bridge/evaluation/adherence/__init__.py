"""`simreal eval adherence`: whether a video shows what its labels say, in the eyes of an object detector."""

from bridge.evaluation.adherence.config import JudgeConfig, read_judge_config
from bridge.evaluation.adherence.judge import Judge, load_judge
from bridge.evaluation.adherence.run import evaluate_adherence, judge_folder

__all__ = [
    "Judge",
    "JudgeConfig",
    "evaluate_adherence",
    "judge_folder",
    "load_judge",
    "read_judge_config",
]
