# check    run the test bench: SIM=icarus starts at once, SIM=verilator compiles first and then runs far faster
# cycles   the same without stalls, to count cycles per sample
# lint     verilator --lint-only -Wall
# synth    place and route for an iCE40, and print area and clock
SOURCES = {{ sources|join(" ") }}
{% if quick_on_icarus %}
SIM ?= $(if $(shell command -v iverilog),icarus,verilator)
{% else %}
SIM ?= $(if $(shell command -v verilator),verilator,icarus)
{% endif %}
VECTORS ?= $(if $(filter icarus,$(SIM)),{{ icarus_vectors }},{{ vectors }})
DEVICE ?= --up5k --package sg48
MHZ ?= 12

.PHONY: check cycles run-icarus run-verilator lint synth clean

check: run-$(SIM)

cycles: OPTIONS = +no_stalls
cycles: run-$(SIM)

run-icarus:
	iverilog -g2012 -s check -o check.out check.v $(SOURCES)
	vvp -n check.out +vectors=$(VECTORS) $(OPTIONS)

run-verilator:
	verilator --binary -j 0 -Wno-lint --top-module check -Mdir check.dir check.v $(SOURCES) > check.log
	check.dir/Vcheck +vectors=$(VECTORS) $(OPTIONS)

lint:
	verilator --lint-only -Wall --top-module snn_top $(SOURCES)

synth:
	yosys -q -l synth.log -p "synth_ice40 $(if $(findstring --up,$(DEVICE)),-dsp) -top synth_pins -json synth.json" synth_pins.v $(SOURCES)
	nextpnr-ice40 -q -l route.log $(DEVICE) --freq $(MHZ) --json synth.json --asc synth.asc
	@grep -E "ICESTORM_(LC|RAM|DSP): " route.log
	@grep "Max frequency" route.log | tail -n 1

clean:
	rm -rf check.out check.dir check.log synth.json synth.asc synth.log route.log
