"""Seeded tables of the kinds that people record. Unless a docstring says otherwise, the labels are random."""

import numpy as np
import pandas as pd


def _channels(values):
    return pd.DataFrame(values.round(3), columns=[f"s{index}" for index in range(values.shape[1])])


def logged_in_turn(seed, clock="millis", rows=60):
    """Noise, with three gestures logged one after the other beside a clock or a counter."""
    rng = np.random.default_rng(seed)
    frame = _channels(rng.normal(size=(3 * rows, 3))).assign(gesture=np.repeat(["idle", "shake", "tilt"], rows))
    ticks = np.arange(1, 3 * rows + 1)
    frame.insert(0, clock, ticks if clock == "sno" else 20 * ticks + rng.integers(-2, 3, len(ticks)))
    return frame


def drifting(seed, rows=800):
    """Random walks, with a label that flips every 50 rows."""
    walks = np.random.default_rng(seed).normal(size=(rows, 6)).cumsum(axis=0)
    return _channels(walks).assign(state=np.where(np.arange(rows) // 50 % 2, "on", "off"))


def by_subject(seed, name="subject", subjects=20, rows=20):
    """Each subject has offsets of their own, and one label."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), rows)
    values = 3 * rng.normal(size=(subjects, 5))[subject] + rng.normal(size=(len(subject), 5))
    labels = rng.permutation(np.resize(["a", "b"], subjects))
    return _channels(values).assign(**{name: [f"p{number}" for number in subject], "class": labels[subject]})


def repeated(seed, rows=100):
    rng = np.random.default_rng(seed)
    frame = _channels(rng.normal(size=(rows, 12))).assign(label=rng.choice(["a", "b"], rows))
    return frame.iloc[rng.permutation(np.repeat(np.arange(rows), 4))]


def long_form(cases, labels, names, period=1):
    """From (case, frame, channel), a row for each case and time."""
    count, frames, channels = np.shape(cases)
    frame = pd.DataFrame(np.reshape(cases, (-1, channels)).round(3), columns=names)
    frame.insert(0, "time", np.tile(np.arange(frames) * period, count))
    frame.insert(0, "case", np.repeat(np.arange(count), frames))
    return frame.assign(**{"class": np.repeat(labels, frames)})


def shaking(seed, count=40, frames=20):
    """The label is the axis that shakes."""
    rng = np.random.default_rng(seed)
    axis, values = np.arange(count) % 2, 0.1 * rng.normal(size=(count, frames, 2))
    values[np.arange(count), :, axis] += np.sin(np.arange(frames) + rng.uniform(0, 6, (count, 1)))
    return long_form(values, np.where(axis, "shake_y", "shake_x"), ["ax", "ay"])


def swinging(seed, period_ms, count=60):
    """The label is the speed of a swing, of which 400 ms are sampled at that period."""
    rng = np.random.default_rng(seed)
    is_fast, time_s = np.arange(count) % 2, np.arange(0, 400, period_ms) / 1000
    swings = np.sin(2 * np.pi * np.where(is_fast, 8, 4)[:, None] * time_s + rng.uniform(0, 6, (count, 1)))
    values = swings[:, :, None] + 0.03 * rng.normal(size=(*swings.shape, 1))
    return long_form(values, np.where(is_fast, "fast", "slow"), ["ax"], period_ms)


def sweeps(seed, count=40, start_ms=0.0):
    """Spikes whose label is the direction in which they sweep over eight neurons. Sample k starts at k·start_ms."""
    rng = np.random.default_rng(seed)
    sample, neuron = np.repeat(np.arange(count), 16), np.tile(np.arange(16) // 2, count)
    place = np.where(sample % 2, neuron, 7 - neuron)
    time_ms = sample * start_ms + 4.5 * place + rng.uniform(0, 4, len(sample))
    return pd.DataFrame(
        {"sample": sample, "neuron": neuron, "time_ms": time_ms.round(3), "class": np.where(sample % 2, "up", "down")}
    )


MOTIONS = {"sway": (0.7, [1.0, 0.3, 0.2]), "walk": (2.0, [0.4, 1.0, 0.3]), "shake": (5.0, [0.3, 0.3, 1.0])}


def logger(seed, people=4, rows=300, period_ms=20):
    """Each person does each motion twice, for `rows` rows. The label is the motion."""
    rng, parts = np.random.default_rng(seed), []
    for person in range(people):
        for name in rng.permutation([*MOTIONS] * 2):
            hertz, sizes = MOTIONS[name]
            phases = 2 * np.pi * hertz * rng.uniform(0.9, 1.1) * np.arange(rows)[:, None] * period_ms / 1000
            values = np.sin(phases + rng.uniform(0, 6, 3)) * sizes + 0.01 * rng.normal(size=(rows, 3))
            parts.append(pd.DataFrame(values.round(4), columns=["ax", "ay", "az"]).assign(subject=person, label=name))
    frame = pd.concat(parts, ignore_index=True)
    frame.insert(0, "time_ms", period_ms * np.arange(len(frame)) + rng.integers(-2, 3, len(frame)))
    return frame


GLIDES_HZ = {"down": (2400, 500), "flat": (1200, 1200), "up": (500, 2400)}


def whistle(rng, name, rate_hz=8000):
    """From −1 to 1, with the glide of that name."""
    share = np.linspace(0, 1, int(rng.uniform(0.25, 0.35) * rate_hz))
    start, end = np.multiply(GLIDES_HZ[name], rng.uniform(0.9, 1.1))
    return (
        rng.uniform(0.05, 0.5)
        * np.sin(np.pi * share)
        * np.sin(2 * np.pi * np.cumsum(start + (end - start) * share) / rate_hz)
    )
