"""Descriptions as lines for a terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

_MOST_NAMES = 40


def _names(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMES]) + (
        f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    )


def data_lines(data: Mapping[str, Any]) -> list[str]:
    count, names = len(data["features"]), _names(data["features"])
    rate = f" at {data['rate_hz']:.4g} Hz" if data.get("rate_hz") else ""
    size = {
        "table": f"rows; {count} columns used: {names}",
        "series": f"series of up to {data.get('frames')} frames; {count} channels: {names}",
        "stream": f"frames{rate} in {data.get('stretches')} unbroken stretch(es); {count} channels: {names}",
        "audio": f"clips of up to {data.get('longest_s')} s, at {_names(list(map(str, data.get('rates_hz', ()))))} Hz",
        "images": f"images of shape {data.get('shape')}",
        "spikes": f"samples; {data.get('spikes')} spikes of {count} neurons, up to {data.get('last_spike_ms')} ms",
    }
    lines = [f"{data['rows']} {size[data['kind']]}"]
    if data.get("categorical"):
        lines.append(f"categories in: {_names(data['categorical'])}")
    if data.get("missing_cells"):
        lines.append(f"{data['missing_cells']} cells are missing, and will be filled in")
    roles = {column["name"]: column["role"] for column in data["columns"] if column["role"] != "unused"}
    lines += [f"{roles.get(name, 'left out')}: {name} ({reason})" for name, reason in data["left_out"].items()]
    if data["classes"]:
        classes = [f"{name} ({rows})" for name, rows in zip(data["classes"], data["rows_per_class"], strict=True)]
        # Classes that come from the names of files have no column.
        source = "" if data["label"] in (None, "(class)") else f"label: {data['label']}; "
        lines.append(f"{source}{len(classes)} classes: {_names(classes)}")
    if data["test_rows"]:
        lines.append(f"its own test split: {data['test_rows']} rows")
    return lines


def inspected_lines(data: Mapping[str, Any]) -> list[str]:
    """With every column's role. Of many features, only the first are listed."""
    features = [column for column in data["columns"] if column["role"] == "feature"][:_MOST_NAMES]
    shown = [column for column in data["columns"] if column["role"] != "feature" or column in features]
    width = max((len(column["name"]) for column in shown), default=0)
    lines = [f"kind: {data['kind']}", *data_lines({**data, "left_out": {}})]
    lines += [f"  {column['name']:<{width}}  {column['role']:<7}  {column['reason']}".rstrip() for column in shown]
    if split := data.get("split"):
        lines += [f"split by {split['by']}: {split['method']}", *(f"beware: {caveat}" for caveat in split["caveats"])]
    return lines


def _layer_text(layer: Mapping[str, Any]) -> str:
    def value(key: str) -> str:
        return " to ".join(f"{end:.4g}" for end in layer["by_neuron"].get(key, [layer[key]]))

    parts = [
        f"{name} over {' × '.join(map(str, window['size']))} of {' × '.join(map(str, window['input_shape']))}"
        for name in ("pooling", "convolution")
        if (window := layer[name])
    ]
    parts.append(f"{layer['rows']} × {layer['columns']} weights" + (", recurrent" if layer["recurrent"] else ""))
    parts.append(f"delays up to {layer['longest_delay_steps']} steps")
    shape = f" with {len(layer['knots'])} knots" if "knots" in layer else f" with τ = {value('tau_ms')} ms"
    parts.append(f"{layer['kernel']} kernel{'' if layer['kernel'] == 'if' else shape}")
    if "tau_synapse_ms" in layer:
        parts.append(f"synaptic τ = {value('tau_synapse_ms')} ms")
    if value("bias") != "0":
        parts.append(f"bias {value('bias')}")
    parts.append(
        f"threshold {value('threshold')}, on a spike: {layer['on_spike']}" if layer["spiking"] else "does not spike"
    )
    return ", ".join(parts)


def graph_lines(graph: Mapping[str, Any]) -> list[str]:
    step = f"a step of {graph['dt_ms']:g} ms" if graph["dt_ms"] else "no time step, so import needs --dt-ms"
    lines = [f"a NIR graph of {len(graph['nodes'])} nodes; it states {step}"]
    for node in graph["nodes"]:
        feeds = f" → {_names(node['feeds'])}" if node["feeds"] else ""
        lines.append(f"{node['name']}: {node['type']}{'' if node['supported'] else ' (not supported)'}{feeds}")
        lines += [f"  {name}: {summary}" for name, summary in node["fields"].items()]
    return lines


def model_lines(model: Mapping[str, Any]) -> list[str]:
    numbers = (
        f"{model['profile']}, {model['weight_bits']}-bit weights in {model['weight_bytes']} bytes"
        if model["profile"]
        else "float"
    )
    lines = [
        f"{'-'.join(map(str, model['sizes']))} network, {model['steps']} steps of {model['dt_ms']:g} ms; {numbers}"
    ]
    for number, layer in enumerate(model["layers"], 1):
        lines.append(f"layer {number}: {_layer_text(layer)}")
    lines.append(
        f"takes {model['takes']}"
        + (f": {_names(model['features'])}" if model["takes"] in ("table", "series", "stream") else "")
    )
    if model["window_frames"]:
        rate = f" of sound at {model['rate_hz']} Hz" if model["rate_hz"] else ""
        lines.append(
            f"never resets, and answers after each frame{rate} for a window of {model['window_frames']} frames"
        )
    if model["readout"]:
        lines.append(f"{model['readout']} readout of {len(model['classes'])} classes: {_names(model['classes'])}")
    if training := model["training"]:
        score = (
            f"correlation with the desired spikes C = {training['score']:.4f} (σ = 2 ms)"
            if training["score_name"] == "C"
            else f"accuracy {training['score']:.1%} while training"
        )
        lines.append(
            f"{training['learner']} ({training['recipe']}), seed {training['seed']}: "
            f"kept epoch {training['kept_epoch']} "
            f"of {training['epochs']}{'' if training['finished'] else ' (stopped early)'}, {score}"
        )
    return lines


def settings_lines(settings: Mapping[str, Any]) -> list[str]:
    given = [f"{key}: {value}" for key, value in settings.items() if value and key != "kind"]
    return ["settings for build or train; a whole network would have dt_ms, duration_ms, inputs and layers", *given]


def profile_lines(profile: Mapping[str, Any]) -> list[str]:
    lines = [
        f"{profile['name']}: {profile['description']}",
        "arithmetic:",
        *(f"  {line}" for line in profile["arithmetic"]),
        "limits:",
    ]
    lines += [f"  weight_bits: {profile['max_weight_bits']}"]
    lines += [
        f"  {name}: {value}" for name, value in profile["limits"].items() if value or name != "least_hidden_layers"
    ]
    if energy := profile.get("energy"):
        lines.append(
            f"energy estimate: {energy['synaptic_event_pj']} pJ per synaptic event, {energy['neuron_update_pj']} pJ "
            f"per neuron update, {energy['spike_pj']} pJ per spike and {energy['message_pj']} pJ per message "
            f"({energy['source']})"
        )
    return [*lines, f"build writes: {', '.join(profile['exports'])}"]


def table_lines(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    keys = list({key: None for row in rows for key in row})
    cells = [
        [
            "" if (value := row.get(key)) is None else f"{value:.4g}" if isinstance(value, float) else str(value)
            for key in keys
        ]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(keys, *cells, strict=True)]
    return ["  ".join(map(str.rjust, line, widths)) for line in (keys, *cells)]
