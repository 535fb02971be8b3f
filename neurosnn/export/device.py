"""What a model's exports cost on a device, and budgets for that."""

import math
from typing import Any

from pydantic import PositiveInt

from neurosnn.export import Settings
from neurosnn.export.c import cost as c_cost
from neurosnn.export.c.layout import Layout
from neurosnn.export.traffic import Traffic
from neurosnn.export.verilog import cost as verilog_cost
from neurosnn.export.verilog.layout import CoreLayout, refusal
from neurosnn.model.batches import Inputs
from neurosnn.model.model import Model
from neurosnn.support.records import Record

Figures = dict[str, Any]
# Flash and instructions are estimates, so a budget is met with this much to spare.
_MARGINS = {"flash_bytes": 1.05, "ram_bytes": 1.0, "instructions": 1.08}
_UNITS = {"flash_bytes": "bytes of flash", "ram_bytes": "bytes of RAM", "instructions": "instructions"}


def _c_figures(model: Model, traffic: Traffic) -> Figures:
    layout, period = Layout(model), model.features and model.features.period_s
    instructions = c_cost.instructions(layout, traffic)
    return {
        "per": "frame" if model.is_endless else "inference",
        "instructions": instructions,
        "instructions_per_second": period and round(instructions / period),
        "flash_bytes": c_cost.flash_bytes(layout),
        "ram_bytes": layout.state_bytes,
        "weights_read": c_cost.weights_read(layout, traffic),
    }


def processor_figures(model: Model, samples: Inputs) -> Figures:
    """Of the C on a Cortex-M3. Instructions are the mean for these samples."""
    return _c_figures(model, Traffic.of(model, samples))


def device_figures(model: Model, samples: Inputs) -> Figures | None:
    """Those, and the Verilog core's if there is one. None for a model in float."""
    if model.fixed is None:
        return None
    traffic, fpga = Traffic.of(model, samples), None
    if refusal(model) is None:
        core = CoreLayout(model, Settings().lanes)
        fpga = {
            "ram_blocks": verilog_cost.ram_blocks(core),
            "multipliers": core.neurons.multipliers(core.lanes),
            "cycles": round(verilog_cost.usual_cycles(core, traffic) / traffic.inferences),
        }
    return {"processor": "Cortex-M3", **_c_figures(model, traffic), "fpga": fpga}


class Budget(Record):
    max_flash: PositiveInt | None = None
    max_ram: PositiveInt | None = None
    max_instructions: PositiveInt | None = None

    @property
    def limits(self) -> dict[str, int]:
        """By the name of the figure."""
        limits = zip(_MARGINS, (self.max_flash, self.max_ram, self.max_instructions), strict=True)
        return {name: limit for name, limit in limits if limit is not None}

    def load(self, figures: Figures) -> float:
        """The largest share of any limit that these figures take. Up to 1, they meet the budget."""
        return max((_MARGINS[name] * figures[name] / limit for name, limit in self.limits.items()), default=0.0)

    def shortfall(self, nearest: Figures) -> str:
        allowed = " and ".join(f"{limit:,} {_UNITS[name]}" for name, limit in self.limits.items())
        needed = " and ".join(f"{math.ceil(_MARGINS[name] * nearest[name]):,} {_UNITS[name]}" for name in self.limits)
        return f"budget: no model fits in {allowed}; the nearest needs {needed}"
