"""Imported graphs against an independent forward Euler, and against the toolkits that wrote them."""

import numpy as np
import pytest
from inputs import FIXTURES
from nir_graphs import DT_S, END, affine, euler, graph, lif, node, spikes_from, start, write

import neurosnn
from neurosnn import NeurosnnError, import_nir, quantize, simulate
from neurosnn.export.host import raster

RECORDED = {
    "snntorch_leaky": {"dt_ms": 0.1, "reset": "subtract-late"},
    "snntorch_synaptic": {"dt_ms": 0.1},
    "snntorch_recurrent": {"dt_ms": 0.1, "reset": "subtract-late"},
    "snntorch_convolution": {"dt_ms": 0.1, "reset": "subtract-late"},
    "norse_box": {"dt_ms": 1, "written_by": "norse"},
    "norse_cuba": {"dt_ms": 1, "written_by": "norse"},
}


@pytest.mark.parametrize("name", RECORDED)
def test_a_toolkits_own_spikes_and_accuracy(name):
    traces, dt_ms = np.load(FIXTURES / "nir" / "traces.npz"), RECORDED[name]["dt_ms"]
    model = import_nir(FIXTURES / "nir" / f"{name}.nir", duration_ms=30 * dt_ms, **RECORDED[name])
    inputs, labels = spikes_from(traces["inputs"], dt_ms), traces["labels"]
    np.testing.assert_array_equal(raster(simulate(model, inputs, "float").output), traces[name])
    accuracy = np.mean(neurosnn.predict(quantize(model), inputs) == labels.astype(str))
    assert accuracy == pytest.approx(np.mean(traces[name].sum(axis=1).argmax(axis=1) == labels), abs=0.01)
    assert (model.network.layers[0].convolution is not None) == ("convolution" in name)


def convolution(rng, shape, stride=1, padding=0, dilation=1, groups=1):
    keys = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return node(
        f"Conv{len(shape) - 2}d", weight=rng.normal(0.15, 0.5, shape), bias=rng.normal(0, 0.05, shape[0]), **keys
    )


def pooling(size, stride, padding=0, type="SumPool2d"):
    return node(
        type, kernel_size=np.array([size, size]), stride=np.array([stride, stride]), padding=np.array([padding] * 2)
    )


def delay(*steps):
    return node("Delay", delay=np.array(steps) * DT_S)


FLAT = node("Flatten", start_dim=0, end_dim=-1)
CHAINS = {
    "neurons": lambda r: [
        start(5),
        affine(r, 5, 6),
        lif(r, 6, type="CubaLIF"),
        affine(r, 6, 4),
        lif(r, 4, type="IF"),
        affine(r, 4, 3),
        lif(r, 3),
    ],
    "no weights": lambda r: [start(4), lif(r, 4)],
    "two matrices": lambda r: [
        start(5),
        affine(r, 5, 2),
        node("Scale", scale=np.array([2, 0.5])),
        affine(r, 2, 4),
        lif(r, 4),
    ],
    "delays by source": lambda r: [start(3), delay(0, 4, 2), affine(r, 3, 4), lif(r, 4)],
    "delays by target": lambda r: [
        start(3),
        delay(1, 0, 0),
        affine(r, 3, 4),
        delay(3, 0, 1, 3),
        lif(r, 4, type="CubaLIF"),
    ],
    "synapse node": lambda r: [start(5), affine(r, 5, 4), lif(r, 4, type="LI"), lif(r, 4)],
    "threshold node": lambda r: [
        start(5),
        affine(r, 5, 4),
        lif(r, 4, type="LI"),
        node("Threshold", threshold=np.ones(4)),
    ],
    "integrator": lambda r: [start(5), affine(r, 5, 4), lif(r, 4), affine(r, 4, 3), lif(r, 3, type="CubaLI")],
    "weights at the end": lambda r: [start(5), affine(r, 5, 4), lif(r, 4), affine(r, 4, 3)],
    "shared: 2-D": lambda r: [
        start(2, 7, 6),
        convolution(r, (3, 2, 3, 2), np.array([2, 1]), 1),
        lif(r, 3, 4, 7),
        pooling(2, 2),
        convolution(r, (2, 3, 2, 2), padding="same"),
        lif(r, 2, 2, 3, type="IF"),
    ],
    "shared: 1-D in groups": lambda r: [start(4, 11), convolution(r, (6, 2, 3), 2, 2, 2, groups=2), lif(r, 6, 6)],
    "shared: pooled sums": lambda r: [
        start(2, 8, 9),
        convolution(r, (3, 2, 2, 2), 1, 1, 2),
        pooling(3, 2, type="AvgPool2d"),
        lif(r, 3, 3, 4),
    ],
    "shared: pooling alone": lambda r: [start(2, 5, 5), delay(2), pooling(3, 2, 1), lif(r, 2, 3, 3)],
    "pooled rows": lambda r: [start(2, 5, 5), pooling(2, 1), FLAT, affine(r, 32, 4), lif(r, 4)],
    "two convolutions": lambda r: [
        start(1, 5, 5),
        convolution(r, (2, 1, 2, 2)),
        convolution(r, (2, 2, 2, 2), 1, 1),
        lif(r, 2, 5, 5),
    ],
}


def assert_follows_euler(path, tree, order=None, reset="zero", written=None):
    model = import_nir(write(path, written or tree), dt_ms=1, duration_ms=25, reset=reset)
    counts = np.random.default_rng(1).poisson(0.3, (3, 25, model.network.inputs))
    run, expected = (
        simulate(model, spikes_from(counts), "float", potentials=True),
        [euler(tree, one, order, reset) for one in counts],
    )
    ours = raster(run.output) if model.network.layers[-1].neuron.spiking else run.potentials[-1]
    np.testing.assert_allclose(ours, expected, atol=1e-9)
    assert np.ptp(ours)
    return model


@pytest.mark.parametrize("name", CHAINS)
def test_chains(tmp_path, name):
    model = assert_follows_euler(tmp_path / "g.nir", graph(*CHAINS[name](np.random.default_rng(0)), END))
    assert all(layer.convolution for layer in model.network.layers) == name.startswith("shared")
    assert (model.network.layers[0].pooling is not None) == (name == "pooled rows")


@pytest.mark.parametrize("reset", ["zero", "subtract", "subtract-late"])
@pytest.mark.parametrize("late_steps", [(0, 0, 0, 0), (2, 0, 1, 2)])
def test_a_layer_that_feeds_itself(tmp_path, reset, late_steps):
    rng = np.random.default_rng(0)
    loop = {"wait": delay(*late_steps) | {"size": 4}, "back": affine(rng, 4, 4)}
    edges = [("2", "wait"), ("wait", "back"), ("back", "2")]
    tree = graph(start(5), affine(rng, 5, 4), lif(rng, 4, type="CubaLIF"), END, edges=edges, **loop)
    model = assert_follows_euler(tmp_path / "g.nir", tree, ["input", "1", "wait", "back", "2", "output"], reset)
    assert model.network.layers[0].recurrent


def test_nested_graphs_and_parallel_paths(tmp_path):
    rng = np.random.default_rng(0)
    first, second, neurons = affine(rng, 3, 4), affine(rng, 3, 4), lif(rng, 4)
    side = {"edges": [("input", "wait"), ("wait", "side"), ("side", "2")], "wait": delay(3), "side": second}
    flat = graph(start(3), first, neurons, END, **side)
    nested = graph(
        start(3), graph(start(3), first, END), graph(start(4), graph(start(4), neurons, END), END), END, **side
    )
    model = assert_follows_euler(
        tmp_path / "g.nir", flat, ["input", "1", "wait", "side", "2", "output"], written=nested
    )
    assert model.network.layers[0].shape.terminals == 2


def test_ties_do_not_fire_and_beta_may_be_1(tmp_path):
    endless = node("LIF", tau=np.array(np.inf), r=np.array(np.inf), v_leak=np.array(0), v_threshold=np.array(1))
    path = write(tmp_path / "g.nir", graph(start(1, 7, 1), node("Linear", weight=np.array([[0.5]])), endless, END))
    model = import_nir(path, dt_ms=1, duration_ms=6)
    inputs = spikes_from(np.ones((1, 6, 1)))
    runs = simulate(model, inputs, "float"), simulate(model, inputs), neurosnn.emulate(quantize(model), inputs)
    assert [run.output.step.tolist() for run in runs] == [[2, 5]] * 3


def small(**changes):
    rng = np.random.default_rng(0)
    tree = graph(start(3), affine(rng, 3, 4), lif(rng, 4), affine(rng, 4, 2), lif(rng, 2), END)
    tree["edges"] += changes.pop("edges", [])
    for name, fields in changes.items():
        tree["nodes"][name.lstrip("n")] = tree["nodes"].get(name.lstrip("n"), {}) | fields
    return tree


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (small(n2={"type": "Izhikevich"}), r"node '2' \(Izhikevich\): this type is not supported"),
        (small(n3={"weight": np.ones((2, 5))}), r"node '3' \(Affine\): it takes 5 values, but gets the shape \(4,\)"),
        (small(n1={"weight": np.full((4, 3), np.nan)}), "node '1'.*NaN"),
        (small(n2={"tau": np.ones(3)}), r"node '2'.*tau has the shape \(3,\)"),
        (small(n2={"tau": np.full(4, 1e-5)}), "less than the step.*--written-by norse"),
        (small(n2={"v_threshold": np.zeros(4)}), "v_threshold is 0"),
        (small(n2={"type": "LI"}), "node '2'.*only spikes"),
        (small(n1={"type": "Delay", "delay": np.full(3, 0.0015)}), "1.5 ms is no whole number of steps"),
        (small(edges=[("1", "3")]), "one chain"),
        (small(edges=[("4", "1")]), "one chain"),
        (small(edges=[("3", "3")]), "loop with no neuron"),
        (small(edges=[("3", "gone")]), "no node 'gone'"),
        (
            small(extra=lif(np.random.default_rng(0), 4), edges=[("extra", "3")]),
            "node 'extra'.*does not lie on the way",
        ),
        (small(extra=start(4), edges=[("extra", "3")]), "one Input node, and has 2"),
        (small() | {"edges": "1 2"}, "pairs of names"),
        (lif(np.random.default_rng(0), 4), "single LIF node"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(tmp_path, tree, message):
    with pytest.raises(NeurosnnError, match=message):
        import_nir(write(tmp_path / "g.nir", tree), dt_ms=1, duration_ms=5)


def test_the_step_is_never_guessed(tmp_path):
    with pytest.raises(NeurosnnError, match="does not state its time step"):
        neurosnn.load(write(tmp_path / "g.nir", small()))
    network = neurosnn.load(
        write(tmp_path / "g.nir", small() | {"metadata": {"dt": np.float32(1e-4), "steps": 7}})
    ).network
    assert (network.dt_ms, network.steps) == (0.1, 7)
