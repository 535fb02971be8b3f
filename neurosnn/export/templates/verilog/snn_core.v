// The engine. Recent spikes lie in rings of bits. In each step, snn_arrivals sums what they bring to LANES neurons (a
// group) at a time, and snn_neurons or snn_leaky then moves each neuron on. This module takes the input, and says when a
// step may start.
//
// Spike beats are {layer[7:0], step[23:0], neuron[31:0]}. Input comes in order of step, and its layer is ignored.
// A beat with tuser set is no spike: it only says that time has reached its step. tlast ends a sample. The output
// gives every spike of every layer, and then one such empty beat with tlast. In a model that never resets, no
// sample ends, and steps count round in COUNT_BITS bits.
`default_nettype none
`include "snn_config.vh"

module snn_core #(
    parameter MEMORY_FOLDER = "."
) (
    input  wire clk,
    input  wire reset,

    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    input  wire [63:0] s_axis_tdata,
    input  wire        s_axis_tuser,
    input  wire        s_axis_tlast,

    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    output wire [63:0] m_axis_tdata,
    output wire        m_axis_tuser,
    output wire        m_axis_tlast,

    // Every neuron's potential in every step, and then `finish` with the sample's status.
    output wire                              trace_valid,
    input  wire                              trace_ready,
    output wire                              trace_finish,
    output wire                              trace_is_output,
    output wire        [`SNN_SPIKE_BITS-1:0] trace_fired,  // how often
    output reg         [`SNN_COUNT_BITS-1:0] trace_step,
    output wire        [`SNN_COUNT_BITS-1:0] trace_neuron,
    output wire signed [  `SNN_SUM_BITS-1:0] trace_potential,
    output reg         [               31:0] overflows,
    output reg                               dropped,  // an input was late, out of range, or found its cell full

    // New weights, between samples. Word a is line a of weights.mem.
    input  wire                                   weight_write,
    input  wire [            `SNN_COUNT_BITS-1:0] weight_address,
    input  wire [`SNN_LANES*`SNN_WEIGHT_BITS-1:0] weight_data
);
    // N bits hold every step, index and address.
    localparam N = `SNN_COUNT_BITS, CELL_BITS = `SNN_CELL_BITS, CELL_SHIFT = $clog2(CELL_BITS);
    localparam SLOT_SHIFT = $clog2(`SNN_INPUT_SLOTS);
    localparam [N-1:0] STEPS = `SNN_STEPS, LONGEST = `SNN_LONGEST_STEPS, TAIL = `SNN_TAIL_STEPS, ZERO = 0, ONE = 1;
    localparam [N-1:0] INPUTS = `SNN_INPUTS, WORDS = `SNN_INPUT_WORDS, SLOT_MASK = `SNN_INPUT_SLOTS - 1;
    // The encoder gives a whole frame's spikes at once, in any order.
    localparam [N-1:0] COMING = `SNN_COMING_STEPS;
    localparam [2:0] CLEAR = 0, ACCEPT = 1, FILE = 2, RUN = 3, LAST_BEAT = 4, FINISH = 5;

    reg [2:0] state;
    reg [N-1:0] now, steps, cleared_step, cleared_word;
    reg ended, has_spikes;
    // Without end, `now` wraps. Long before that, the rings and the neurons have all been written once.
    localparam [0:0] ENDLESS = `SNN_IS_ENDLESS;
    reg is_warm;

    // ---- The beat that is on offer
    wire [63:0] step_wide = {40'd0, s_axis_tdata[55:32]}, input_wide = {32'd0, s_axis_tdata[31:0]};
    wire [N-1:0] beat_step = step_wide[N-1:0], beat_input = input_wide[N-1:0];
    wire is_far = !ENDLESS && step_wide[63:N-1] != 0, is_spike = !s_axis_tuser;
    wire [N-1:0] lead = beat_step - now;
    wire is_ahead = is_far || (!lead[N-1] && lead >= (is_spike ? COMING : ONE));
    wire is_sound = !is_ahead && !lead[N-1] && (ENDLESS || beat_step < steps) && input_wide[63:N] == 0 && beat_input < INPUTS;

    // A sample that outlasts those in training gets the emulator's longer run.
`ifdef SNN_ENCODER
    wire [N-1:0] longer = beat_step + TAIL;
    wire outlasts = !is_spike && longer > steps;
`else
    wire [N-1:0] longer = steps + STEPS;
    wire outlasts = is_spike && has_spikes && beat_step >= STEPS && beat_step < LONGEST && beat_step + TAIL >= steps;
`endif
    wire offered = state == ACCEPT && s_axis_tvalid && !ended;
    wire lengthens = offered && !is_far && outlasts && steps != LONGEST && STEPS != LONGEST;
    wire waits = (ENDLESS || now != steps) && (ended || (offered && is_ahead));
    wire takes = offered && !lengthens && !waits;

    // ---- The inputs' ring, by (word, slot). A spike is filed by reading its word and writing it back.
    reg [N-1:0] filed_address;
    reg [4:0] filed_bit;
    wire [N-1:0] beat_address = (beat_input >> (5 - CELL_SHIFT) << SLOT_SHIFT) + (beat_step & SLOT_MASK);
    wire [31:0] input_word, layer_word;
    wire [31:0] filed_cell = input_word >> filed_bit;
`ifdef SNN_LEAKY
    // A chip drops what it cannot take in one step, and counts that as an overflow.
    localparam [CELL_BITS-1:0] MOST_INPUTS = `SNN_MOST_INPUTS;
    localparam [0:0] COUNTS_DROPS = 1'b1;
`else
    localparam [CELL_BITS-1:0] MOST_INPUTS = {CELL_BITS{1'b1}};
    localparam [0:0] COUNTS_DROPS = 1'b0;
`endif
    wire is_full = filed_cell[CELL_BITS-1:0] == MOST_INPUTS;
    wire [N-1:0] ring_address;
    wire ring_read;
    snn_memory #(.WIDTH(32), .DEPTH(`SNN_INPUT_RING_WORDS), .ADDRESS_BITS(N)) input_ring (
        .clk(clk), .write(state == CLEAR || (state == FILE && !is_full)),
        .write_address(state == FILE ? filed_address : (cleared_word << SLOT_SHIFT) + (cleared_step & SLOT_MASK)),
        .write_data(state == FILE ? input_word + (32'd1 << filed_bit) : 32'd0),
        .read(takes || ring_read), .address(takes ? beat_address : ring_address), .data(input_word)
    );

    wire ring_write;
    wire [N-1:0] ring_write_address;
    wire [31:0] ring_write_word;
    snn_memory #(.WIDTH(32), .DEPTH(`SNN_LAYER_RING_WORDS), .ADDRESS_BITS(N)) layer_rings (
        .clk(clk), .write(ring_write), .write_address(ring_write_address), .write_data(ring_write_word),
        .read(ring_read), .address(ring_address), .data(layer_word)
    );

    // ---- A step
    wire is_searching, group_valid, group_ready, group_closes, step_done, is_offering;
    wire [2:0] new_overflows;
    wire [`SNN_LANES*`SNN_LANE_BITS-1:0] group_sums;
    wire [N-1:0] layers_done, trace_layer;
    wire is_idle = trace_step == now;
    wire starts = state == ACCEPT && waits && !lengthens && is_idle;

    snn_arrivals #(.MEMORY_FOLDER(MEMORY_FOLDER)) arrivals (
        .clk(clk), .reset(reset), .start(starts), .now(now), .is_warm(is_warm),
        .layers_done(layers_done), .is_searching(is_searching),
        .ring_read(ring_read), .ring_address(ring_address), .input_word(input_word), .layer_word(layer_word),
        .group_valid(group_valid), .group_ready(group_ready), .group_closes(group_closes), .group_sums(group_sums),
        .weight_write(weight_write), .weight_address(weight_address), .weight_data(weight_data)
    );

    // A neuron that fired is first given out as a spike, and then traced like the others.
    reg [`SNN_SPIKE_BITS-1:0] spikes_sent;
    assign trace_valid = is_offering && spikes_sent == trace_fired;
`ifdef SNN_LEAKY
    snn_leaky #(.MEMORY_FOLDER(MEMORY_FOLDER)) neurons (
        .group_closes(group_closes),
`else
    snn_neurons #(.MEMORY_FOLDER(MEMORY_FOLDER)) neurons (
`endif
        .clk(clk), .reset(reset), .now(trace_step), .is_warm(is_warm), .layers_done(layers_done),
        .group_valid(group_valid), .group_ready(group_ready), .group_sums(group_sums),
        .ring_write(ring_write), .ring_address(ring_write_address), .ring_word(ring_write_word),
        .valid(is_offering), .ready(trace_valid && trace_ready), .layer(trace_layer), .neuron(trace_neuron),
        .potential(trace_potential), .fired(trace_fired), .new_overflows(new_overflows), .ends_step(step_done)
    );

    wire [63:0] out_step = {{64 - N{1'b0}}, trace_step}, out_neuron = {{64 - N{1'b0}}, trace_neuron};
    wire [63:0] out_layer = {{64 - N{1'b0}}, trace_layer + ONE};
    assign s_axis_tready = takes;
    assign m_axis_tvalid = (is_offering && !trace_valid) || state == LAST_BEAT;
    assign m_axis_tdata = {out_layer[7:0], out_step[23:0], out_neuron[31:0]};
    assign m_axis_tuser = state == LAST_BEAT;
    assign m_axis_tlast = state == LAST_BEAT;
    assign trace_finish = state == FINISH;
    assign trace_is_output = trace_layer == `SNN_LAYERS - 1;
    wire unused = &{1'b0, s_axis_tdata[63:56], out_step[63:24], out_neuron[63:32], out_layer[63:8],
                    filed_cell[31:CELL_BITS], has_spikes, group_closes};

    always @(posedge clk) begin
        if (ENDLESS && now[N-1]) is_warm <= 1'b1;
        if (is_offering && !trace_valid && m_axis_tready) spikes_sent <= spikes_sent + 1'b1;
        overflows <= overflows + {29'd0, new_overflows + {2'd0, COUNTS_DROPS && state == FILE && is_full}};
        if (trace_valid && trace_ready) begin
            spikes_sent <= 0;
            if (step_done) trace_step <= trace_step + ONE;
        end

        case (state)
            CLEAR:
            if (cleared_word != WORDS - ONE) cleared_word <= cleared_word + ONE;
            else begin
                {cleared_word, cleared_step} <= {ZERO, cleared_step + ONE};
                if (cleared_step + ONE == now + COMING) state <= ACCEPT;
            end
            ACCEPT:
            if (lengthens) steps <= longer < LONGEST ? longer : LONGEST;
            else if (starts) state <= RUN;
            else if (takes) begin
                {ended, filed_address, filed_bit} <= {s_axis_tlast, beat_address, beat_input[4:0] << CELL_SHIFT};
                if (is_spike && is_sound) {has_spikes, state} <= {1'b1, FILE};
                else if (is_spike) dropped <= 1'b1;
            end else if (ended && now == steps && is_idle) state <= LAST_BEAT;
            FILE: {dropped, state} <= {dropped || (is_full && !COUNTS_DROPS), ACCEPT};
            RUN: if (!is_searching) {now, state} <= {now + ONE, CLEAR};
            LAST_BEAT: if (m_axis_tready) state <= FINISH;
            default: ;
        endcase

        if (reset || (state == FINISH && trace_ready)) begin
            {now, trace_step, cleared_step, cleared_word, steps, state} <= {ZERO, ZERO, ZERO, ZERO, STEPS, CLEAR};
            {overflows, dropped, ended, has_spikes, is_warm} <= 36'd0;
            spikes_sent <= 0;
        end
    end
endmodule
`default_nettype wire
