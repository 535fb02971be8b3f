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


def modes(layer, sp, n):
    h = np.zeros((sp.size + 1, sp.steps))
    np.add.at(h, (sp.neuron, sp.step), 1 / len(sp))
    h[-1, 0] = 1
    t = np.linspace(0.3, 1, 8) * sp.steps
    tr = h[layer.sources] @ layer.neuron.epsilon((t[None] - np.arange(sp.steps)[:, None]) * sp.dt_ms)
    return np.linalg.svd(tr, full_matrices=False)[0][:, :n].astype(np.float32)


class LongTermMemory(GradientLearner):
    slope_floor_per_ms = K.get("floor", 0.05)

    @classmethod
    def default_epochs(cls, job: Job) -> int:
        return int(np.clip(K.get("updates", 2000) * K.get("batch", 16) / len(job.inputs), K.get("minep", 20), 400))

    @classmethod
    def initial_network(cls, job: Job, keep: Sequence[bool], rng: np.random.Generator) -> Network:
        if "sig" not in K:
            return calibrated(job.network, job.inputs, rng, keep, K.get("spk", 1.5))
        from neurosnn.backends.floating import FloatRunner
        from neurosnn.initialize import _firing_scale
        net, sp, ws = job.network, job.inputs[:: 1 + len(job.inputs) // 128], []
        for i, layer in enumerate(net.layers):
            r = FloatRunner(net, i)
            S = sp.total / len(sp) + 1
            m = modes(layer, sp, K.get("nmi", 2))
            noise = rng.normal(size=layer.weights.shape)
            noise -= m @ (m.T @ noise)
            mean = np.abs(m[:, :1]) / np.abs(m[:, 0]).sum()
            if layer.neuron.spiking:
                w = mean * (1 + K.get("spread", 0.2) * rng.normal(size=layer.size)) + K["sig"] * noise / np.sqrt(S)
                w *= _firing_scale(r, w, sp, K.get("spk", 1.0))
            else:
                w = K.get("om", 3) * mean + 0.1 * noise / np.sqrt(S)
            r.weights[:, : layer.size] = w
            ws.append(w)
            sp = r.run(sp).spikes
        return net.with_weights(ws)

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
        if epoch % max(1, job.epochs // 10) == 0:
            self.modes = []
            probe = job.inputs[:: 1 + len(job.inputs) // 128]
            for layer, sp in zip(job.network.layers, [probe] + [r.spikes for r in self.forward(probe)]):
                self.modes.append(modes(layer, sp, K.get("nm", 2)))
        count, right = -(-len(inputs) // size), 0.0
        for number, (batch, rows) in enumerate(self.batches(inputs, size, rng)):
            right += self.backpropagate(batch, rows)
            if "kappa" in K:
                for g, m in zip(self.gradients, self.modes):
                    g -= m @ ((1 - K["kappa"]) * (m.T @ g))
            share = (1 + math.cos(math.pi * (epoch + number / count) / job.epochs)) / 2 * (K.get("qrate", 0.3) if job.fixed else 1)
            rates = [K.get("lr", 0.01) * share * scale for scale in self.weight_scales]
            rates[-1] = K.get("lro", 0.05) * share * self.weight_scales[-1]
            self.adam(rates, K.get("wd", 0) * share)
        self.revive_silent(0.2 * (epoch < job.epochs - 1))
        return right / len(inputs)
