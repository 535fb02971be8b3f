// The lookup-table engine:  u[n] = narrow( sum of W * E[age - delay]  +  sum over own spikes of g*R[age] )
//
// A table is held as its knots: the ages at which its slope changes.
// One neuron in each cycle: add its change to its slope and its slope to its potential, and see whether it fires.
`default_nettype none
`include "snn_config.vh"

module snn_neurons #(
    parameter MEMORY_FOLDER = "."
) (
    input  wire                       clk,
    input  wire                       reset,
    input  wire [`SNN_COUNT_BITS-1:0] now,
    input  wire                       is_warm,
    output reg  [`SNN_COUNT_BITS-1:0] layers_done,  // in this step

    input  wire                                group_valid,
    output wire                                group_ready,
    input  wire [`SNN_LANES*`SNN_SUM_BITS-1:0] group_sums,

    output wire                       ring_write,
    output wire [`SNN_COUNT_BITS-1:0] ring_address,
    output wire [               31:0] ring_word,

    output reg                              valid,
    input  wire                             ready,
    output reg        [`SNN_COUNT_BITS-1:0] layer,
    output reg        [`SNN_COUNT_BITS-1:0] neuron,
    output reg signed [  `SNN_SUM_BITS-1:0] potential,
    output reg                              fired,
    output wire       [                2:0] new_overflows,  // in this cycle
    output reg                              ends_step
);
    localparam N = `SNN_COUNT_BITS, LANES = `SNN_LANES, SUM = `SNN_SUM_BITS, STATE = `SNN_STATE_BITS;
    localparam SINCE = `SNN_SINCE_BITS;
    localparam [N-1:0] LANE_COUNT = `SNN_LANES, LAST_LAYER = `SNN_LAYERS - 1, ZERO = 0, ONE = 1;

    function [N-1:0] pick(input [`SNN_LAYERS*N-1:0] by_layer, input [N-1:0] which);
        integer at;
        begin
            pick = by_layer[0+:N];
            for (at = 1; at < `SNN_LAYERS; at = at + 1) if (which == at[N-1:0]) pick = by_layer[at*N+:N];
        end
    endfunction

    function [SUM-1:0] pick_wide(input [`SNN_LAYERS*SUM-1:0] by_layer, input [N-1:0] which);
        integer at;
        begin
            pick_wide = by_layer[0+:SUM];
            for (at = 1; at < `SNN_LAYERS; at = at + 1) if (which == at[N-1:0]) pick_wide = by_layer[at*SUM+:SUM];
        end
    endfunction

    wire flows = !valid || ready;
    reg  overflowed;
    assign new_overflows = {2'd0, valid && ready && overflowed};

    // ---- Stage 0: a group's sums shift out, and each neuron's state is read.
    reg [LANES*SUM-1:0] sums;
    reg [N-1:0] lanes_left, layer0, neuron0, index0;
    wire ends_layer0 = neuron0 == pick(`SNN_SIZE, layer0) - ONE;
    wire ends_step0 = ends_layer0 && layer0 == LAST_LAYER;
    wire shifts = flows && lanes_left != 0;
    assign group_ready = lanes_left == 0 || (flows && (lanes_left == ONE || ends_layer0));

    // ---- Stage 1: the two additions. `since` is the age of the neuron's latest spike, or 0 if that no longer matters.
    reg valid1, ends_layer1, valid2, ends_layer2;
    reg [N-1:0] layer1, neuron1, index1, layer2, neuron2, index2;
    reg [SUM-1:0] change1, slope2, sum2;
    reg [N-1:0] since2;
    wire [2*SUM+SINCE-1:0] stored;
    wire [2*SUM+SINCE-1:0] state1 = now == 0 && !is_warm ? {2 * SUM + SINCE{1'b0}} : stored;
    wire [SUM-1:0] slope1 = state1[0+:SUM] + change1;
    wire [N-1:0] since1 = {{N - SINCE{1'b0}}, state1[2*SUM+:SINCE]};

    // Where only the latest spike counts, its recovery is looked up. Word 0 is zero.
    wire [SUM-1:0] recovery2;
    wire [N-1:0] first_recovery = pick(`SNN_FIRST_RECOVERY, layer1);
    snn_rom #(.WIDTH(SUM), .DEPTH(`SNN_RECOVERY_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/recovery.mem"})) recoveries (
        .clk(clk), .read(flows), .address(first_recovery == 0 ? ZERO : first_recovery + since1), .data(recovery2)
    );

    // ---- Stage 2: narrow() fits the exact sum to the state's width. Then the neuron is judged and stored.
    wire signed [SUM-1:0] exact = sum2 + recovery2;
    wire signed [SUM-1:0] wrapped = (exact <<< (SUM - STATE)) >>> (SUM - STATE);
    wire signed [SUM-1:0] limit = {SUM{exact[SUM-1]}} ^ ({SUM{1'b1}} >> (SUM - STATE + 1));
    wire signed [SUM-1:0] narrowed = wrapped != exact && `SNN_WRAP == 0 ? limit : wrapped;
    wire signed [SUM-1:0] threshold = pick_wide(`SNN_THRESHOLD, layer2);
    wire stops = pick(`SNN_STOPS, layer2) != 0;
    wire is_blocked = since2 != 0 && (stops || since2 < pick(`SNN_BLOCKED_STEPS, layer2));
    wire fires = pick(`SNN_SPIKING, layer2) != 0 && !is_blocked && narrowed >= threshold;
    wire is_oldest = since2 == pick(`SNN_OLDEST_SINCE, layer2);
    wire [N-1:0] next_since = fires ? ONE : since2 == 0 || (is_oldest && stops) ? since2 : is_oldest ? ZERO : since2 + ONE;
    wire unused = &{1'b0, next_since[N-1:SINCE]};

    snn_memory #(.WIDTH(2 * SUM + SINCE), .DEPTH(`SNN_NEURON_WORDS), .ADDRESS_BITS(N)) states (
        .clk(clk), .write(flows && valid2), .write_address(index2), .write_data({next_since[SINCE-1:0], sum2, slope2}),
        .read(flows), .address(index0), .data(stored)
    );

    // The layers' rings lie one after another, each by (word, slot).
    reg [31:0] spikes_so_far;
    reg [N-1:0] word_start;
    wire [N-1:0] slots = pick(`SNN_OWN_SLOTS, layer2);
    assign ring_write = flows && valid2 && (ends_layer2 || &neuron2[4:0]);
    assign ring_address = word_start + (now & (slots - ONE));
    assign ring_word = spikes_so_far | ({31'd0, fires} << neuron2[4:0]);
    wire ends_step2 = ends_layer2 && layer2 == LAST_LAYER;

    always @(posedge clk) begin
        if (shifts) begin
            {sums, lanes_left} <= {sums >> SUM, ends_layer0 ? ZERO : lanes_left - ONE};
            {neuron0, index0} <= {ends_layer0 ? ZERO : neuron0 + ONE, ends_step0 ? ZERO : index0 + ONE};
            if (ends_layer0) layer0 <= ends_step0 ? ZERO : layer0 + ONE;
        end
        if (group_valid && group_ready) {sums, lanes_left} <= {group_sums, LANE_COUNT};

        if (flows) begin
            {valid1, ends_layer1, layer1, neuron1, index1, change1} <= {shifts, ends_layer0, layer0, neuron0, index0, sums[SUM-1:0]};
            {valid2, ends_layer2, layer2, neuron2, index2} <= {valid1, ends_layer1, layer1, neuron1, index1};
            {slope2, sum2, since2} <= {slope1, state1[SUM+:SUM] + slope1, since1};
            {valid, ends_step, layer, neuron} <= {valid2, ends_step2, layer2, neuron2};
            {potential, fired, overflowed} <= {narrowed, fires, wrapped != exact};
            if (valid2) spikes_so_far <= ring_write ? 32'd0 : ring_word;
        end
        if (ring_write) begin
            word_start <= ends_step2 ? ZERO : word_start + slots;
            if (ends_layer2) layers_done <= ends_step2 ? ZERO : layer2 + ONE;
        end

        if (reset) begin
            {lanes_left, layer0, neuron0, index0, word_start, layers_done} <= {6 * N{1'b0}};
            {valid1, valid2, valid, spikes_so_far} <= 35'd0;
        end
    end
endmodule
`default_nettype wire
