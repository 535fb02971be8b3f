"""Walking a graph from its Input to its Output, one layer of neurons after another."""

import math
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from neurosnn.core.network import Layer
from neurosnn.errors import NeurosnnError, notices
from neurosnn.graphs.graph import KNOWN_TYPES, LINEAR_TYPES, Graph, Node, names
from neurosnn.graphs.neurons import Population, Reading, neuron_fields
from neurosnn.graphs.operations import Operation, Scale, Shape, Vector, effect_of
from neurosnn.graphs.wiring import wired
from neurosnn.support import limits

_MOST_PATHS = 256
# A graph's Input has the shape of the sample that it was traced with, which may have axes for batch and time.
_MOST_SPARE_AXES = 2


@dataclass(frozen=True)
class _Term:
    """The spikes of a node, or a bias, after some operations."""

    source: Node | Vector
    operations: tuple[Operation, ...] = ()


@dataclass(frozen=True)
class _Signal:
    shape: Shape
    terms: tuple[_Term, ...]


def _summed(node: Node, signals: list[_Signal]) -> _Signal:
    if len({math.prod(signal.shape) for signal in signals}) > 1:
        raise node.error(f"it would add up the shapes {' and '.join(str(signal.shape) for signal in signals)}")
    terms = tuple(term for signal in signals for term in signal.terms)
    limits.require_at_most(f"{node}: paths that lead to it", len(terms), _MOST_PATHS)
    return _Signal(signals[0].shape, terms)


def _reached(graph: Graph, start: Node, *, forward: bool) -> tuple[list[Node], list[Node]]:
    """(the nodes without neurons that lie next to `start`, the other nodes that those lead to)."""
    between: dict[Node, None] = {}
    ends: dict[Node, None] = {}
    waiting = [start]
    while waiting:
        for node in (graph.after if forward else graph.before)(waiting.pop()):
            if node.type not in LINEAR_TYPES:
                ends[node] = None
            elif node not in between:
                between[node] = None
                waiting.append(node)
    return list(between), list(ends)


def _arriving(graph: Graph, target: Node, shapes: dict[Node, Shape], dt_s: float) -> _Signal:
    """What reaches a node from those whose shapes are given."""
    between = _reached(graph, target, forward=False)[0]
    signals = {node: _Signal(shape, (_Term(node),)) for node, shape in shapes.items()}
    try:
        order = list(
            TopologicalSorter({node: set(graph.before(node)) & set(between) for node in between}).static_order()
        )
    except CycleError as error:
        raise NeurosnnError(f"the nodes {names(set(error.args[1]))} form a loop with no neuron in it") from None
    for node in order:
        if not graph.before(node):
            raise node.error("nothing leads to it")
        if inputs := [signals[before] for before in graph.before(node) if before in signals]:
            signal = _summed(node, inputs)
            effect = effect_of(node, signal.shape, dt_s)
            terms = [_Term(term.source, term.operations + effect.operations) for term in signal.terms]
            if effect.bias is not None and effect.bias.any():
                terms.append(_Term(effect.bias))
            signals[node] = _Signal(effect.shape, tuple(terms))
    return _summed(target, [signals[before] for before in graph.before(target) if before in signals])


def _input_shape(graph: Graph, first: Node, dt_s: float) -> Shape:
    """Without the axes that the first layer has no use for."""
    start, errors = graph.only("Input"), []
    stated = tuple(start.whole_numbers("shape"))
    if min(stated) < 1:
        raise start.error(f"its shape is {stated}")
    for spare in range(min(_MOST_SPARE_AXES + 1, len(stated))):
        try:
            limits.require_at_most(f"{start}: inputs", math.prod(stated[spare:]), limits.NEURONS)
            _arriving(graph, first, {start: stated[spare:]}, dt_s)
        except NeurosnnError as error:
            errors.append(error)
            continue
        if spare:
            notices.warning("the input's shape is %s, of which %s is taken to be batch or time", stated, stated[:spare])
        return stated[spare:]
    raise errors[0]


def _populations(graph: Graph) -> list[Population]:
    """In order. Each is fed by the one before it, and perhaps by itself."""
    output, last, chain = graph.only("Output"), graph.only("Input"), list[Population]()
    while True:
        own = chain[-1].nodes[0] if chain else None
        following = [node for node in _reached(graph, last, forward=True)[1] if node is not own]
        if following == [output]:
            break
        if len(following) != 1 or any(following[0] in one.nodes for one in chain) or following[0].type == "Input":
            problem = f"it feeds {names(following)}" if following else "it does not lead to the Output"
            raise last.error(f"{problem}; layers must form one chain, in which each may feed itself and the next")
        if chain and not chain[-1].spikes:
            raise last.error("it passes its potentials on, and only spikes can go from layer to layer")
        chain.append(Population.starting_at(graph, following[0]))
        limits.require_at_most("layers", len(chain), limits.LAYERS)
        last = chain[-1].nodes[-1]
    used = {node for one in chain for node in one.nodes}
    if stray := [
        node
        for node in graph.nodes.values()
        if node.type not in ("Input", "Output", *LINEAR_TYPES) and node not in used
    ]:
        raise stray[0].error("it does not lie on the way from the Input to the Output")
    return chain


def _layer(graph: Graph, population: Population, feeding: Node, shape: Shape, reading: Reading) -> tuple[Layer, Shape]:
    first, last = population.nodes[0], population.nodes[-1]
    own_shape = _arriving(graph, first, {feeding: shape}, reading.dt_s).shape
    signal = _arriving(graph, first, {feeding: shape, last: own_shape}, reading.dt_s)
    keys, values, factors = population.neurons(own_shape, reading)
    if not population.spikes and any(term.source is last for term in signal.terms):
        raise last.error("it feeds its potentials back, and only spikes can go round a loop")
    paths = [(term.source, (*term.operations, Scale(factors))) for term in signal.terms]
    try:
        fields, bias = wired(
            inputs=[path for source, path in paths if source is feeding],
            own=[path for source, path in paths if source is last],
            biases=[(source, path) for source, path in paths if not isinstance(source, Node)],
            sources=math.prod(shape),
            size=math.prod(own_shape),
        )
        return Layer(**fields, **neuron_fields(keys, values | {"bias": values["bias"] + bias})), own_shape
    except NeurosnnError as error:
        raise first.error(str(error)) from None


def _output_layer(graph: Graph, last: Node, shape: Shape, reading: Reading) -> Layer | None:
    """Weights after the last neurons become a layer whose potentials are their sums in each step."""
    output = graph.only("Output")
    signal = _arriving(graph, output, {last: shape}, reading.dt_s)
    if last.type != "Input" and [term.operations for term in signal.terms] == [()]:
        return None
    one = np.ones(1)
    holder = Node(output.name, "LI", {"tau": reading.dt_s * one, "r": one, "v_leak": 0 * one})
    held = Graph(graph.root, graph.nodes | {output.name: holder}, graph.edges)
    return _layer(held, Population((holder,)), last, shape, Reading(dt_ms=reading.dt_ms))[0]


def layers_of(graph: Graph, reading: Reading) -> tuple[Shape, list[Layer]]:
    """(the input's shape, the layers)."""
    for node in graph.nodes.values():
        if node.type not in KNOWN_TYPES:
            raise node.error(f"this type is not supported; these are: {', '.join(KNOWN_TYPES)}")
    chain, feeding, layers = _populations(graph), graph.only("Input"), []
    shape = input_shape = _input_shape(graph, chain[0].nodes[0] if chain else graph.only("Output"), reading.dt_s)
    for population in chain:
        layer, shape = _layer(graph, population, feeding, shape, reading)
        layers.append(layer)
        limits.require_at_most("weights", sum(one.weights.size for one in layers), limits.WEIGHTS)
        feeding = population.nodes[-1]
    if output := _output_layer(graph, feeding, shape, reading):
        if chain and not chain[-1].spikes:
            raise feeding.error("its potentials go through further nodes, and only spikes can")
        layers.append(output)
    return input_shape, layers
