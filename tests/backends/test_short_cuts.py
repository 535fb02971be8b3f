"""The kernels that take a stretch of steps at a time, against those that take every step by every rule.

Recording the potentials, or keeping the state, rules the short cuts out. Other tests compare the engines that then run
with Python's integers and with the formula.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from makers import one_layer, pick, random_knot_neuron, random_network, random_neuron, rngs, spikes_of

import neurosnn
from neurosnn import Neuron, Spikes, emulate, quantize
from neurosnn.backends.compiled import engine_of, run_compiled
from neurosnn.backends.runner import Runner
from neurosnn.backends.table.screen import screen_for
from neurosnn.model.initialize import calibrated, poisson_spikes

# On both sides of the ends of vectors, groups and blocks, at every vector width.
SIZES = [1, 5, 9, 17, 32, 33, 65, 130, 256, 257, 300]


def long_wide_case(rng, neurons):
    """From a few input spikes to several in each step, and from rare firing to constant firing."""
    sizes = [pick(rng, 3, 40), *(pick(rng, *SIZES) for _ in neurons)]
    network = random_network(rng, neurons, sizes, steps=pick(rng, 1, 31, 64, 65, 200, 333), plain=rng.random() < 0.5)
    inputs = poisson_spikes(2, sizes[0], network.steps, network.dt_ms, pick(rng, 30, 200, 1000), rng)
    if inputs.total:
        network = calibrated(network, inputs, rng, [False] * len(neurons), pick(rng, 0.3, 3, 30))
    return network, inputs


def assert_same_by_every_rule(fixed, inputs):
    quick, thorough = emulate(fixed, inputs), emulate(fixed, inputs, keep_state=True)
    assert quick.layers == thorough.layers
    assert quick.overflows_by_layer == thorough.overflows_by_layer


@pytest.fixture
def given_up(monkeypatch):
    """The samples that each short cut gave up on."""
    found, execute = [], Runner._execute_short_cut

    def watched(self, kernel, inputs, by_every_rule):
        result = execute(self, kernel, inputs, by_every_rule)
        found.append(kernel.samples_given_up().tolist())
        return result

    monkeypatch.setattr(Runner, "_execute_short_cut", watched)
    return found


@settings(max_examples=25)
@given(rngs)
def test_float_spikes_and_peaks(instruction_set, rng):
    resets, kernels = ("add", "replace", "reset", "stop"), ("alpha", "double-exponential", "non-leaky")
    neurons = [random_neuron(rng, resets, kernels), random_neuron(rng).replace(spiking=rng.random() < 0.7)]
    network, inputs = long_wide_case(rng, neurons)
    for runner in engine_of(network).runners():
        quick, thorough = runner.run(inputs, peaks=True), runner.run(inputs, potentials=True)
        assert quick.spikes == thorough.spikes == runner.run(inputs).spikes
        assert np.array_equal(quick.peaks, thorough.potentials.max(axis=1))
        assert np.array_equal(quick.peak_steps, thorough.potentials.argmax(axis=1))
        inputs = quick.spikes


@settings(max_examples=25)
@given(rngs)
def test_screened_tables(instruction_set, rng):
    """Coarse tables make many of the close calls wrong. Short ones hold each entry for several steps."""
    network, inputs = long_wide_case(rng, [random_neuron(rng), random_neuron(rng)])
    tables = {"table_bits": pick(rng, 8, 9, 12), "table_entries": pick(rng, 64, 128, 1024)}
    profile = neurosnn.load_profile(pick(rng, "lut8", "lut8", "lut16"), **tables)
    assert_same_by_every_rule(quantize(network, profile).fixed, inputs)


@settings(max_examples=25)
@given(rngs)
def test_knots(instruction_set, rng):
    network, inputs = long_wide_case(rng, [random_knot_neuron(rng), random_knot_neuron(rng)])
    assert_same_by_every_rule(quantize(network, weight_bits=pick(rng, 2, 8, 12)).fixed, inputs)


@settings(max_examples=25)
@given(rngs)
def test_leaky_neurons(instruction_set, rng):
    resets = "add", "replace", "stop", "reset", "subtract"
    neurons = [
        random_neuron(rng, resets, ("alpha", "lif", "if")).replace(
            bias=pick(rng, 0, 0, 0.002), reset_potential=pick(rng, 0, -0.1), comparison=pick(rng, ">", ">=")
        )
        for _ in range(2)
    ]
    network, inputs = long_wide_case(rng, neurons)
    profile = neurosnn.load_profile(pick(rng, "lif8", "lif16"), rounding=pick(rng, "floor", "toward-zero"))
    assert_same_by_every_rule(quantize(network, profile).fixed, inputs)


@settings(max_examples=25)
@given(rngs)
def test_samples_that_share_a_vector(instruction_set, rng):
    """A narrow layer takes several at once, but not in batches as small as the pieces here."""
    kind = pick(rng, "float", "knots", "lut8", "lif8")
    neurons = [random_knot_neuron(rng) if kind == "knots" else random_neuron(rng) for _ in range(2)]
    neurons[1] = neurons[1].replace(spiking=rng.random() < 0.6)
    network = random_network(rng, neurons, [4, pick(rng, 2, 5, 8), pick(rng, 1, 3)], steps=70)
    inputs = poisson_spikes(131, 4, network.steps, network.dt_ms, 150, rng)
    profile = neurosnn.load_profile("lif8" if kind == "lif8" else "lut8", **pick(rng, {}, {"weight_bits": 12}))
    if kind != "float":
        network = quantize(network, profile).fixed
    assert all(runner._samples_together(inputs) > 1 for runner in engine_of(network).runners())
    whole = run_compiled(network, inputs, peaks=True)
    pieces = [run_compiled(network, piece, peaks=True) for piece in inputs.split(10)]
    assert whole.output == run_compiled(network, inputs).output
    assert whole.layers == tuple(
        Spikes.concatenate(layer) for layer in zip(*(run.layers for run in pieces), strict=True)
    )
    assert np.array_equal(whole.peaks, np.concatenate([run.peaks for run in pieces]))
    assert whole.overflows == sum(run.overflows for run in pieces)


@pytest.mark.parametrize("steps", [16_384, 16_385])
@pytest.mark.parametrize(("hw", "kernel"), [("lut8", "alpha"), ("lut8", "triangle"), ("lif8", "alpha")])
def test_long_samples_that_share_a_vector(instruction_set, given_up, hw, kernel, steps):
    """The shorter run is the longest whose arrivals are summed as they come. The other sorts them first."""
    rng = np.random.default_rng(0)
    network = one_layer(rng.normal(0.3, 0.2, (6, 3)), steps=steps, neuron=Neuron(kernel=kernel, tau_ms=2))
    fixed, inputs = quantize(network, hw).fixed, poisson_spikes(7, 6, steps, 0.1, 200, rng)
    assert engine_of(fixed).runner(0)._samples_together(inputs) == 5
    whole = run_compiled(fixed, inputs, threads=1).output
    assert whole.total > 1000
    assert not any(given_up)
    assert whole == emulate(fixed, inputs, keep_state=True).output


@pytest.mark.parametrize("rounding", ["floor", "toward-zero"])
def test_leaky_short_cut_decides_exact_ties(instruction_set, given_up, rounding):
    """One unit wrong in any of hundreds of decays, of either sign, would move the peak."""
    rng = np.random.default_rng(1)
    network = one_layer(rng.normal(0, 0.3, (20, 1)), steps=600, neuron=Neuron(tau_ms=8))
    fixed = quantize(network, neurosnn.load_profile("lif8", rounding=rounding)).fixed
    inputs, layer = poisson_spikes(1, 20, 600, 0.1, 100, rng), fixed.layers[0]
    silent = fixed.replace(layers=[layer.replace(threshold=1 << 27)])
    potentials = emulate(silent, inputs, potentials=True).potentials[0].ravel()
    assert potentials[: potentials.argmax()].min() < 0 < potentials.max()
    for above, fires in ((0, 1), (1, 0)):
        tied = fixed.replace(layers=[layer.replace(threshold=int(potentials.max()) + above)])
        assert emulate(tied, inputs).output.total == fires
    assert given_up == [[], []]


@pytest.mark.parametrize(("hw", "keys"), [("lif8", {}), ("lut8", {"state_bits": 24})])
def test_only_the_samples_that_go_too_far_are_run_again(instruction_set, given_up, hw, keys):
    network = one_layer([[1.5, 0.2], [0.1, -1.5]], steps=200)
    fixed = quantize(network, neurosnn.load_profile(hw, **keys)).fixed
    calm, wild = [(3, 0), (50, 1)], [(step, 0) for step in range(200)] * 2
    assert_same_by_every_rule(fixed, spikes_of(network, calm, wild, calm, [], wild))
    assert given_up == [[1, 4]]


def test_samples_that_share_a_vector_are_given_up_together(instruction_set, given_up):
    network = one_layer(np.full((1, 8), 1.5), steps=200)
    calm, wild = [(3, 0)], [(step, 0) for step in range(200)] * 2
    assert_same_by_every_rule(
        quantize(network, "lif8").fixed, spikes_of(network, *[calm] * 3, wild, *[calm] * 12, wild)
    )
    assert given_up == [[2, 3, 16]]


def test_the_leaky_short_cut_leaves_the_rounding_mode_alone(instruction_set, given_up):
    network = one_layer([[1.5]])
    assert emulate(quantize(network, "lif8"), spikes_of(network, [(0, 0)]), threads=1).output.total
    assert given_up == [[]]
    # On x86, long doubles have a rounding mode of their own.
    for real in (np.float64, np.longdouble):
        assert real(1) / real(10) == -(real(-1) / real(10))


@pytest.mark.parametrize("tau_ms", [1, 10, 20])
def test_the_screen_bounds_the_worst_input(tau_ms):
    """Every term has the sign of its table's error there, so that all the errors add up. The slowest table is held."""
    fixed = quantize(one_layer([[1.0]], steps=3000, neuron=Neuron(tau_ms=tau_ms))).fixed
    layer = fixed.layers[0]
    screen = screen_for(layer, fixed.profile.state_format, 3000, 0.1)
    bound, taps = screen["input_bound"], layer.taps(3000)
    age = np.arange(len(taps))
    age_ms = 0.1 * (age + 1)
    ideal = layer.weight_step / layer.potential_unit * age_ms / tau_ms * np.exp(1 - age_ms / tau_ms)
    most_stretches_ago = -(-age // screen["stretch_steps"])
    assert (np.abs(taps - ideal) <= bound.error + bound.young_error * bound.young_decay**most_stretches_ago).all()
    assert np.abs(taps - ideal).sum() <= bound.error_norm * np.sqrt(len(taps))


@pytest.mark.parametrize(
    ("held", "neuron", "rate_hz", "weights"),
    [
        ("spike_bound", Neuron(tau_ms=3, tau_refractory_ms=35, on_spike="replace"), 30, (0, 0.2)),
        ("input_bound", Neuron(tau_ms=20, tau_refractory_ms=2), 0.1, (1, 8)),
    ],
)
def test_a_held_table_errs_most_while_it_is_young(instruction_set, given_up, held, neuron, rate_hz, weights):
    rng = np.random.default_rng(0)
    fixed = quantize(one_layer(rng.uniform(*weights, (50, 100)), steps=4000, neuron=neuron)).fixed
    bound = screen_for(fixed.layers[0], fixed.profile.state_format, 4000, 0.1)[held]
    assert bound.young_error > 5 * bound.error
    assert_same_by_every_rule(fixed, poisson_spikes(8, 50, 4000, 0.1, rate_hz, rng))
    assert given_up
    assert not any(given_up)


@pytest.mark.parametrize(("table_entries", "hold_steps"), [(2048, 2), (1024, 4)])
def test_the_ripple_follows_a_held_refractory_table(table_entries, hold_steps):
    network = one_layer([[1.0]], steps=4000, neuron=Neuron(tau_ms=3, tau_refractory_ms=35))
    fixed = quantize(network, neurosnn.load_profile("lut8", table_entries=table_entries)).fixed
    layer = fixed.layers[0]
    screen = screen_for(layer, fixed.profile.state_format, 4000, 0.1)
    bound, stretch_steps, decay = screen["spike_bound"], screen["stretch_steps"], np.exp(-0.1 / 35)
    assert screen["ripples"].shape == (stretch_steps, hold_steps)
    # The steps from the end of the spike's own stretch.
    later = np.arange(2500)
    allowed = bound.error + bound.young_error * bound.young_decay ** (later // stretch_steps)
    for spike_step, ripple in enumerate(screen["ripples"]):
        elapsed_steps = stretch_steps - spike_step + later
        estimate = -screen["drop"] * decay**elapsed_steps + ripple[later % hold_steps] * decay ** (later + 1)
        assert (np.abs(layer.refractory_gain * layer.refractory.at(elapsed_steps) - estimate) <= allowed).all()
    # What is left is the rounding of the entries, to half of the gain.
    assert bound.error < layer.refractory_gain


@pytest.mark.parametrize("table_entries", [256, 1024])
@pytest.mark.parametrize(("rate_hz", "weights"), [(30, (0, 0.2)), (300, (0, 0.02))])
def test_spikes_under_a_ripple(instruction_set, given_up, table_entries, rate_hz, weights):
    rng = np.random.default_rng(0)
    network = one_layer(rng.uniform(*weights, (50, 300)), steps=4000, neuron=Neuron(tau_ms=3, tau_refractory_ms=35))
    fixed = quantize(network, neurosnn.load_profile("lut8", table_entries=table_entries)).fixed
    assert_same_by_every_rule(fixed, poisson_spikes(4, 50, 4000, 0.1, rate_hz, rng))
    assert given_up
    assert not any(given_up)


def test_no_samples():
    network = one_layer([[1.5]])
    nothing = Spikes([], [], [], samples=0, size=1, steps=100, dt_ms=0.1)
    assert [len(emulate(quantize(network, hw), nothing)) for hw in ("lut8", "lif8")] == [0, 0]
