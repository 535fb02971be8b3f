"""Measuring a model: accuracy, agreement between backends, baselines and cost."""
