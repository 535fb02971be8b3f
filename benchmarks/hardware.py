"""The default Iris model on an iCE40 UP5K and a Cortex-M3:  python benchmarks/hardware.py

It needs iverilog, yosys, nextpnr-ice40 and gcc-arm-none-eabi.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import neurosnn


def run(folder: Path, command: str) -> str:
    return subprocess.run(command.split(), cwd=folder, check=True, capture_output=True, text=True).stdout


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        print("network:", neurosnn.build("iris", name)["model"]["sizes"])
        verilog, c = Path(name, "verilog"), Path(name, "c")
        cycles = [int(count) for count in re.findall(r"(\d+) cycles", run(verilog, "make -s cycles VECTORS=16"))]
        worst = json.loads((verilog / "core.json").read_text())["worst_case_cycles"]
        print(f"cycles: mean {sum(cycles) / len(cycles):.0f}, longest {max(cycles)}, worst-case bound {worst}")
        print(run(verilog, "make -s synth"))
        (c / "state.c").write_text('#include "snn.h"\nsnn_state state;\n')
        for defines in ("", "-DSNN_NO_FLOAT"):
            flags = f"-mcpu=cortex-m3 -mthumb -Os -fstack-usage {defines}"
            run(c, f"arm-none-eabi-gcc {flags} -nostartfiles --specs=nano.specs -Wl,-e,snn_step snn.c state.c -o m.elf")
            text, data, bss = map(int, run(c, "arm-none-eabi-size m.elf").splitlines()[1].split()[:3])
            frames = [int(line.split()[1]) for path in c.glob("*snn.su") for line in path.read_text().splitlines()]
            print(f"Cortex-M3 {defines}: flash {text + data} B, RAM {data + bss} B, stack under {sum(frames)} B")


if __name__ == "__main__":
    main()
