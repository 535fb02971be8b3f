"""Learning rules. docs/learners.md describes each, and how to add your own."""

from neurosnn.learners.base import DataSummary, Job, Learner
from neurosnn.learners.registry import DEFAULT_LEARNER, LearnerLike, find_learner, learner_names

__all__ = ["DEFAULT_LEARNER", "DataSummary", "Job", "Learner", "LearnerLike", "find_learner", "learner_names"]
