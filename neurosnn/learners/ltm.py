"""`ltm`: the long-term-memory gradient of Lin, Zhang and Wang (2021)."""

import math
from collections.abc import Sequence

import numpy as np

from neurosnn.initialize import calibrated
from neurosnn.learners.base import Job
from neurosnn.learners.defaults import K
from neurosnn.learners.descent import GradientLearner
from neurosnn.learners.objectives import CountLoss, FirstSpikeLoss, Objective, PeakLoss
from neurosnn.network import Network
from neurosnn.spikes import Spikes


class LongTermMemory(GradientLearner):
    slope_floor_per_ms = K.get("floor", 0.05)

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return int(np.clip(K.get("updates", 2000) * K.get("batch", 16) / len(job.inputs), K.get("minep", 20), 400))

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        return calibrated(job.network, job.inputs, rng, keep, K.get("spk", 1.5))

    def make_objective(self) -> Objective:
        return PeakLoss(self.job)

    def run_epoch(self, epoch: int, rng: np.random.Generator) -> float | None:
        job = self.job
        inputs = job.redraw(rng) if job.redraw and K.get("noise") else job.inputs
        jitter, dropout = K.get("jitter", 0.3), K.get("drop", 0)
        if jitter or dropout:
            step = np.abs(inputs.step + np.rint(rng.standard_normal(inputs.total, np.float32) * (jitter / inputs.dt_ms))).astype(np.int32)
            if dropout:
                step[rng.random(inputs.total, np.float32) < dropout] = -1
            inputs = inputs.moved(step)
        size = K.get("batch", 16)
        count, right = -(-len(inputs) // size), 0.0
        for number, (batch, rows) in enumerate(self.batches(inputs, size, rng)):
            right += self.backpropagate(batch, rows)
            share = (1 + math.cos(math.pi * (epoch + number / count) / job.epochs)) / 2 * (K.get("qrate", 0.3) if job.fixed else 1)
            rates = [K.get("lr", 0.01) * share * scale for scale in self.weight_scales]
            rates[-1] = K.get("lro", 0.05) * share * self.weight_scales[-1]
            self.adam(rates, K.get("wd", 0) * share)
        self.revive_silent(0.2 * (epoch < job.epochs - 1))
        return right / len(inputs)
