"""SynSense's xylosim, built from an exported xylo.json. The benchmarks use it too."""

import json

import numpy as np


class XyloPeer:
    def __init__(self, path):
        from xylosim.v2 import XyloLayer, XyloSynapse

        spec = json.loads(path.read_text())
        hidden, outputs = len(spec["threshold"]), len(spec["threshold_out"])
        # The layer holds raw pointers to these, so they must live as long as it does.
        self.synapses = {
            f"synapses_{name}": [
                [XyloSynapse(target, 0, weight) for target, weight in enumerate(np.ravel(row).tolist()) if weight]
                for row in spec[f"weights_{name}"]
            ]
            for name in ("in", "rec", "out")
        }
        self.layer = XyloLayer(
            **self.synapses,
            **{key: spec[key] for key in ("threshold", "threshold_out", "dash_mem", "dash_mem_out")},
            **{key: spec[key] for key in ("weight_shift_rec", "weight_shift_out")},
            weight_shift_inp=spec["weight_shift_in"],
            dash_syns=[[dash] for dash in spec["dash_syn"]],
            dash_syns_out=[[dash] for dash in spec["dash_syn_out"]],
            aliases=[[] for _ in range(hidden)],
            has_bias=False,
            bias=[0] * hidden,
            bias_out=[0] * outputs,
            name="exported",
        )

    def evolve(self, counts):
        self.layer.reset_all()
        return self.layer.evolve(counts)

    def run(self, counts):
        """For input counts by (step, channel): each trace by (step, neuron), the outputs last."""
        self.evolve(counts.tolist())
        layer = self.layer
        return {
            "currents": np.array(layer.rec_i_syn + layer.rec_i_syn_out).T,
            "potentials": np.array(layer.rec_v_mem + layer.rec_v_mem_out).T,
            "spikes": np.hstack([layer.rec_recurrent_spikes, layer.rec_out_spikes]),
        }
