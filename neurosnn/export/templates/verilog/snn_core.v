// The lookup-table engine:  u[n] = narrow( sum of W * E[age - delay]  +  sum over own spikes of g*R[age] )
//
// Nothing is stored per neuron. Recent spikes lie in queues, and each step sums them afresh for LANES neurons (a
// group) at a time, one spike per cycle. There is a queue for the inputs and one for each group. A queue is a
// ring that is read from its newest entry back, until an entry is too old to matter.
//
// Spike beats are {layer[7:0], step[23:0], neuron[31:0]}. Input comes in order of step, and its layer is ignored.
// A beat with tuser set is no spike: it only says that time has reached its step. tlast ends a sample. The output
// gives every spike of every layer, and then one such empty beat with tlast.
`default_nettype none
`include "snn_config.vh"
module snn_core (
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
    output wire                             trace_valid,
    input  wire                             trace_ready,
    output wire                             trace_finish,
    output wire                             trace_is_output,
    output reg                              trace_fired,
    output reg         [`SNN_COUNT_BITS-1:0] trace_step,
    output reg         [`SNN_COUNT_BITS-1:0] trace_neuron,
    output reg  signed [  `SNN_SUM_BITS-1:0] trace_potential,
    output reg         [               31:0] overflows,
    output reg                              dropped,  // an input was late, out of range, or found its queue full

    // New weights, between samples. Word a is line a of weights.mem.
    input  wire                                   weight_write,
    input  wire [            `SNN_COUNT_BITS-1:0] weight_address,
    input  wire [`SNN_LANES*`SNN_WEIGHT_BITS-1:0] weight_data
);
    // N bits hold every step, index and address.
    localparam N = `SNN_COUNT_BITS, LANES = `SNN_LANES, SUM = `SNN_SUM_BITS, W = `SNN_WEIGHT_BITS;
    localparam E = `SNN_KERNEL_BITS, TABLE = `SNN_TABLE_BITS, STATE = `SNN_STATE_BITS;
    localparam STEP_BITS = `SNN_STEP_BITS, NEURON_BITS = `SNN_NEURON_BITS;
    localparam [N-1:0] STEPS = `SNN_STEPS, LAYERS = `SNN_LAYERS, QUEUES = `SNN_QUEUES, LANE_COUNT = `SNN_LANES;
    localparam [N-1:0] INPUTS = `SNN_INPUTS, INPUT_QUEUE = `SNN_INPUT_QUEUE, ZERO = 0, ONE = 1;

    localparam [3:0] CLEAR = 0, ACCEPT = 1, START_GROUP = 2, OPEN = 3, LOAD = 4, SCAN = 5, BIAS = 6, DRAIN = 7,
                     JUDGE = 8, EMIT = 9, TRACE = 10, END_GROUP = 11, FLUSH = 12, LAST_BEAT = 13, FINISH = 14;
    reg [3:0] state;
    reg [N-1:0] layer, first_neuron, own_queue, own_base, group_weights;
    reg ended;

    // ---- The present layer's constants
    function [N-1:0] pick(input [`SNN_LAYERS*N-1:0] by_layer, input [N-1:0] which);
        integer at;
        begin
            pick = by_layer[0+:N];
            for (at = 1; at < `SNN_LAYERS; at = at + 1) if (which == at[N-1:0]) pick = by_layer[at*N+:N];
        end
    endfunction
    wire [N-1:0] size = pick(`SNN_SIZE, layer);
    wire [N-1:0] sources = pick(`SNN_SOURCES, layer);
    wire [N-1:0] terminals = pick(`SNN_TERMINALS, layer);
    wire [N-1:0] first_bias_row = pick(`SNN_FIRST_BIAS_ROW, layer);
    wire [N-1:0] rows = pick(`SNN_ROWS, layer);
    wire [N-1:0] first_delay = pick(`SNN_FIRST_DELAY, layer);
    wire [N-1:0] latency = pick(`SNN_LATENCY, layer);
    wire [N-1:0] kernel_start = pick(`SNN_KERNEL_START, layer);
    wire [N-1:0] kernel_span = pick(`SNN_KERNEL_SPAN, layer);
    wire [N-1:0] kernel_hold = pick(`SNN_KERNEL_HOLD, layer);
    wire [N-1:0] recovery_start = pick(`SNN_RECOVERY_START, layer);
    wire [N-1:0] recovery_span = pick(`SNN_RECOVERY_SPAN, layer);
    wire [N-1:0] recovery_hold = pick(`SNN_RECOVERY_HOLD, layer);
    wire [N-1:0] blocked_steps = pick(`SNN_BLOCKED_STEPS, layer);
    wire [N-1:0] latest_only = pick(`SNN_LATEST_ONLY, layer);
    wire [N-1:0] first_source_queue = pick(`SNN_FIRST_SOURCE_QUEUE, layer);
    wire [N-1:0] last_source_queue = pick(`SNN_LAST_SOURCE_QUEUE, layer);
    wire [N-1:0] first_source_base = pick(`SNN_FIRST_SOURCE_BASE, layer);
    wire [N-1:0] source_capacity = pick(`SNN_SOURCE_CAPACITY, layer);
    wire [N-1:0] source_window = pick(`SNN_SOURCE_WINDOW, layer);
    wire [N-1:0] own_capacity = pick(`SNN_OWN_CAPACITY, layer);  // 0 for a layer that does not spike
    wire [N-1:0] own_window = pick(`SNN_OWN_WINDOW, layer);
    // Picked by comparing, like the rest: a slice at layer*SUM can cost a DSP block, and the lanes may need them all.
    function [SUM-1:0] pick_wide(input [`SNN_LAYERS*SUM-1:0] by_layer, input [N-1:0] which);
        integer at;
        begin
            pick_wide = by_layer[0+:SUM];
            for (at = 1; at < `SNN_LAYERS; at = at + 1) if (which == at[N-1:0]) pick_wide = by_layer[at*SUM+:SUM];
        end
    endfunction
    wire signed [SUM-1:0] threshold = pick_wide(`SNN_THRESHOLD, layer);

    // ---- The queues. A queue's fill is {next position to write, entries held}.
    reg [N-1:0] queue, base, position, remaining, terminal, first_row, input_next, input_held, own_next, own_held;
    reg scanning_own;
    wire [N-1:0] capacity = scanning_own ? own_capacity : source_capacity;
    wire [2*N-1:0] stored_fill;
    wire [2*N-1:0] fill = queue == 0 ? {input_next, input_held} : stored_fill;
    snn_memory #(.WIDTH(2 * N), .DEPTH(`SNN_QUEUES), .ADDRESS_BITS(N)) fills (
        .clk(clk), .write(state == CLEAR || state == END_GROUP), .write_address(state == CLEAR ? queue : own_queue),
        .write_data(state == CLEAR ? {2 * N{1'b0}} : {own_next, own_held}), .address(queue), .data(stored_fill)
    );

    wire [23:0] beat_step = s_axis_tdata[55:32];
    wire [31:0] beat_neuron = s_axis_tdata[31:0];
    wire [63:0] step_wide = {{64 - N{1'b0}}, trace_step}, neuron_wide = {{64 - N{1'b0}}, trace_neuron};
    wire [63:0] inputs_wide = {{64 - N{1'b0}}, INPUTS}, layer_wide = {{64 - N{1'b0}}, layer + ONE};
    wire beat_is_ahead = beat_step > step_wide[23:0];
    wire beat_is_sound = beat_step == step_wide[23:0] && beat_neuron < inputs_wide[31:0];
    assign s_axis_tready = !ended && (state == FLUSH || (state == ACCEPT && s_axis_tvalid && !beat_is_ahead));
    wire takes_beat = s_axis_tvalid && s_axis_tready;
    wire pushes_input = takes_beat && state == ACCEPT && !s_axis_tuser && beat_is_sound;
    wire pushes_own = state == EMIT && m_axis_tready;

    wire [STEP_BITS-1:0] event_step;
    wire [NEURON_BITS-1:0] event_neuron;
    snn_memory #(.WIDTH(STEP_BITS + NEURON_BITS), .DEPTH(`SNN_EVENTS), .ADDRESS_BITS(N)) events (
        .clk(clk), .write(pushes_input || pushes_own), .write_address(pushes_own ? own_base + own_next : input_next),
        .write_data({trace_step[STEP_BITS-1:0], pushes_own ? trace_neuron[NEURON_BITS-1:0] : beat_neuron[NEURON_BITS-1:0]}),
        .address(base + position), .data({event_step, event_neuron})
    );

    // ---- Stage 1: a spike has been read. Find its row, and read that row's delay.
    reg valid1, own1, bias1, oldest1;
    reg [N-1:0] first_row1;
    wire [N-1:0] age1 = trace_step - (bias1 ? ZERO : {{N - STEP_BITS{1'b0}}, event_step});
    wire [N-1:0] neuron1 = bias1 ? ZERO : {{N - NEURON_BITS{1'b0}}, event_neuron};
    wire [N-1:0] row1 = first_row1 + neuron1;
    wire too_old = valid1 && !bias1 && age1 >= (own1 ? own_window : source_window);
    wire [STEP_BITS-1:0] delay2;
    snn_rom #(.WIDTH(STEP_BITS), .DEPTH(`SNN_DELAYS), .ADDRESS_BITS(N), .FILE("delays.mem")) delays (
        .clk(clk), .address(first_delay + row1), .data(delay2)
    );

    // ---- Stage 2: read the table entry and the weights.
    reg valid2, own2;
    reg [N-1:0] age2, row2, lane2;
    wire [N-1:0] delay_wide = own2 ? ZERO : {{N - STEP_BITS{1'b0}}, delay2};
    wire [N-1:0] elapsed2 = age2 - delay_wide;
    wire in_table2 = own2 ? elapsed2 < recovery_span : age2 >= delay_wide + latency && elapsed2 < kernel_span;
    wire signed [TABLE-1:0] entry3;
    wire [LANES*W-1:0] weights3;
    snn_rom #(.WIDTH(TABLE), .DEPTH(`SNN_TABLE_ENTRIES), .ADDRESS_BITS(N), .FILE("tables.mem")) tables (
        .clk(clk), .data(entry3),
        .address(own2 ? recovery_start + (elapsed2 >> recovery_hold[4:0]) : kernel_start + (elapsed2 >> kernel_hold[4:0]))
    );
    snn_memory #(.WIDTH(LANES * W), .DEPTH(`SNN_WEIGHT_WORDS), .ADDRESS_BITS(N), .FILE("weights.mem")) weights (
        .clk(clk), .write(weight_write), .write_address(weight_address), .write_data(weight_data),
        .address(group_weights + row2), .data(weights3)
    );

    // ---- Stages 3 and 4: multiply, and add. To be judged, the lanes then shift out through lane 0.
    reg adds3, adds4;
    reg signed [TABLE-1:0] entry4;
    wire [(LANES+1)*SUM-1:0] sums;
    wire [LANES:0] blocked;
    assign sums[LANES*SUM+:SUM] = {SUM{1'b0}};
    assign blocked[LANES] = 1'b0;

    genvar index;
    generate
        for (index = 0; index < LANES; index = index + 1) begin : lanes
            localparam [N-1:0] LANE = index;
            wire mine2 = valid2 && own2 && lane2 == LANE;
            wire signed [W-1:0] weight = weights3[index*W+:W];
            wire signed [E-1:0] kernel = entry3[E-1:0];
            reg signed [W+E-1:0] product;
            reg signed [SUM-1:0] sum;
            reg seen, is_blocked, recovers3, recovers4;
            assign sums[index*SUM+:SUM] = sum;
            assign blocked[index] = is_blocked;

            always @(posedge clk) begin
                product   <= weight * kernel;
                recovers3 <= mine2 && in_table2 && !(latest_only[0] && seen);
                recovers4 <= recovers3;
                if (state == START_GROUP) {sum, seen, is_blocked} <= {SUM + 2{1'b0}};
                else if (state == JUDGE) {sum, is_blocked} <= {sums[(index+1)*SUM+:SUM], blocked[index+1]};
                else begin
                    if (mine2) {seen, is_blocked} <= {1'b1, is_blocked || age2 < blocked_steps};
                    if (adds4 || recovers4)
                        sum <= sum + (adds4 ? {{SUM - W - E{product[W+E-1]}}, product} : {{SUM - TABLE{entry4[TABLE-1]}}, entry4});
                end
            end
        end
    endgenerate

    // ---- narrow(): fit lane 0's exact sum to the state's width.
    wire signed [SUM-1:0] exact = sums[SUM-1:0];
    wire signed [SUM-1:0] wrapped = (exact <<< (SUM - STATE)) >>> (SUM - STATE);
    wire signed [SUM-1:0] limit = {SUM{exact[SUM-1]}} ^ ({SUM{1'b1}} >> (SUM - STATE + 1));
    wire overflowed = wrapped != exact;
    wire signed [SUM-1:0] narrowed = overflowed && `SNN_WRAP == 0 ? limit : wrapped;
    wire fires = own_capacity != 0 && !blocked[0] && narrowed >= threshold;

    assign m_axis_tvalid = state == EMIT || state == LAST_BEAT;
    assign m_axis_tdata = {layer_wide[7:0], step_wide[23:0], neuron_wide[31:0]};
    assign m_axis_tuser = state == LAST_BEAT;
    assign m_axis_tlast = state == LAST_BEAT;
    assign trace_valid = state == TRACE;
    assign trace_finish = state == FINISH;
    assign trace_is_output = layer == LAYERS - ONE;
    wire unused = &{1'b0, s_axis_tdata[63:56], step_wide[63:24], neuron_wide[63:32], inputs_wide[63:32],
                    layer_wide[63:8], latest_only[N-1:1], kernel_hold[N-1:5], recovery_hold[N-1:5]};

    // ---- Control
    reg [1:0] draining;
    wire issues = state == SCAN && remaining != 0 && !too_old;
    wire issues_bias = state == BIAS && first_row != rows;

    always @(posedge clk) begin
        {valid1, own1, bias1, first_row1} <= {issues || issues_bias, scanning_own, issues_bias, first_row};
        oldest1 <= queue == 0 && remaining == 1 && input_held == INPUT_QUEUE;
        {valid2, own2, age2, row2, lane2} <= {valid1 && !too_old, own1, age1, row1, neuron1 - first_neuron};
        adds3 <= valid2 && !own2 && in_table2;
        {adds4, entry4} <= {adds3, entry3};

        // The input queue is longer than the proved need, so a full one that still matters may have lost a spike.
        if (valid1 && !bias1 && oldest1 && !too_old) dropped <= 1'b1;
        if (takes_beat && !s_axis_tuser && !pushes_input) dropped <= 1'b1;
        if (takes_beat && s_axis_tlast) ended <= 1'b1;
        if (pushes_input) begin
            input_next <= input_next == INPUT_QUEUE - ONE ? ZERO : input_next + ONE;
            if (input_held != INPUT_QUEUE) input_held <= input_held + ONE;
        end

        case (state)
            CLEAR: begin
                {trace_step, input_next, input_held, overflows, dropped, ended} <= {3 * N + 34{1'b0}};
                queue <= queue + ONE;
                if (queue == QUEUES - ONE) state <= ACCEPT;
            end
            ACCEPT: begin
                {layer, first_neuron, group_weights, own_queue, own_base} <= {ZERO, ZERO, ZERO, ONE, INPUT_QUEUE};
                if (ended || (s_axis_tvalid && beat_is_ahead)) state <= START_GROUP;
            end
            START_GROUP: begin
                {queue, base, terminal, first_row} <= {first_source_queue, first_source_base, ZERO, ZERO};
                {trace_neuron, scanning_own, state} <= {first_neuron, 1'b0, OPEN};
            end
            OPEN: state <= LOAD;
            LOAD: begin
                position <= (fill[N+:N] == 0 ? capacity : fill[N+:N]) - ONE;
                {remaining, own_next, own_held, state} <= {fill[0+:N], fill, SCAN};
            end
            SCAN:
            if (issues) begin
                position  <= (position == 0 ? capacity : position) - ONE;
                remaining <= remaining - ONE;
            end else if (scanning_own) {draining, state} <= {2'd2, DRAIN};
            else if (terminal != terminals - ONE) {terminal, first_row, state} <= {terminal + ONE, first_row + sources, LOAD};
            else if (queue != last_source_queue) begin
                {queue, base} <= {queue + ONE, base + source_capacity};
                {terminal, first_row, state} <= {ZERO, ZERO, OPEN};
            end else {queue, base, first_row, state} <= {own_queue, own_base, first_bias_row, BIAS};
            BIAS:
            if (issues_bias) first_row <= first_row + ONE;
            else {scanning_own, state} <= {1'b1, LOAD};
            DRAIN: begin
                draining <= draining - 2'd1;
                if (draining == 0) state <= JUDGE;
            end
            JUDGE: begin
                {trace_potential, trace_fired, state} <= {narrowed, fires, fires ? EMIT : TRACE};
                if (overflowed) overflows <= overflows + 32'd1;
            end
            EMIT:
            if (m_axis_tready) begin
                own_next <= own_next == own_capacity - ONE ? ZERO : own_next + ONE;
                if (own_held != own_capacity) own_held <= own_held + ONE;
                state <= TRACE;
            end
            TRACE:
            if (trace_ready) begin
                trace_neuron <= trace_neuron + ONE;
                state <= trace_neuron == size - ONE || trace_neuron == first_neuron + LANE_COUNT - ONE ? END_GROUP : JUDGE;
            end
            END_GROUP: begin
                {own_queue, own_base, group_weights} <= {own_queue + ONE, own_base + own_capacity, group_weights + rows};
                first_neuron <= trace_neuron == size ? ZERO : trace_neuron;
                if (trace_neuron != size) state <= START_GROUP;
                else if (!trace_is_output) {layer, state} <= {layer + ONE, START_GROUP};
                else {trace_step, state} <= {trace_step + ONE, trace_step == STEPS - ONE ? FLUSH : ACCEPT};
            end
            FLUSH: if (ended) state <= LAST_BEAT;
            LAST_BEAT: if (m_axis_tready) state <= FINISH;
            FINISH: if (trace_ready) {queue, state} <= {ZERO, CLEAR};
            default: {queue, state} <= {ZERO, CLEAR};
        endcase

        if (reset) {queue, layer, state} <= {ZERO, ZERO, CLEAR};
    end
endmodule
`default_nettype wire
