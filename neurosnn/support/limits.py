"""Sizes past which input is refused. docs/limits.md lists them for users."""

from neurosnn.errors import NeurosnnError

STEPS = 2_000_000
LAYERS = 64
NEURONS = 1_000_000
NEURON_STEPS = 10_000_000_000
WEIGHTS = 50_000_000
WINDOW_LINKS = 50_000_000
WEIGHT_MAGNITUDE = 1e15
SAMPLES = 10_000_000
WINDOW_FRAMES = 4096
CLASSES = 1_000
CATEGORIES = 5_000
FEATURE_VALUES = 1_000_000_000
ARRIVALS_PER_SAMPLE = 1 << 25
SPIKES_IN_MEMORY = 250_000_000
RECORDED_POTENTIALS = 200_000_000
TOML_BYTES = 4 << 20
MODEL_BYTES = 1 << 30
GRAPH_ENTRIES = 5_000
GRAPH_NUMBERS = 60_000_000


def require_at_most(what: str, value: float, limit: int) -> None:
    if value > limit:
        raise NeurosnnError(f"{what}: {value:,.0f} is more than the limit of {limit:,}")
