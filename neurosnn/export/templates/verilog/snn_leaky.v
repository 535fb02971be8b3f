// The leaky engine:  i = fit(decay(i) + gain * sum of W + bias);  v = fit(decay(v) + i + potential bias)
//
// One neuron in each cycle, and one more cycle for each spike that it fires. A name ends in the stage that has it.
// The current is stored as the next step needs it, after its decay.
`default_nettype none
`include "snn_config.vh"

module snn_leaky #(
    parameter MEMORY_FOLDER = "."
) (
    input  wire                       clk,
    input  wire                       reset,
    input  wire [`SNN_COUNT_BITS-1:0] now,
    input  wire                       is_warm,
    output reg  [`SNN_COUNT_BITS-1:0] layers_done,  // in this step

    input  wire                                group_valid,
    output wire                                group_ready,
    input  wire                                group_closes,
    input  wire [`SNN_LANES*`SNN_LANE_BITS-1:0] group_sums,

    output wire                       ring_write,
    output wire [`SNN_COUNT_BITS-1:0] ring_address,
    output wire [               31:0] ring_word,

    output reg                              valid,
    input  wire                             ready,
    output reg        [`SNN_COUNT_BITS-1:0] layer,
    output reg        [`SNN_COUNT_BITS-1:0] neuron,
    output reg signed [  `SNN_SUM_BITS-1:0] potential,
    output reg        [`SNN_SPIKE_BITS-1:0] fired,
    output reg        [                2:0] new_overflows,  // in this cycle
    output reg                              ends_step
);
    localparam N = `SNN_COUNT_BITS, LANES = `SNN_LANES, SUM = `SNN_SUM_BITS, WAIT = `SNN_SINCE_BITS;
    localparam LANE = `SNN_LANE_BITS, SPIKES = `SNN_SPIKE_BITS, SPIKE_SHIFT = $clog2(SPIKES);
    localparam [N-1:0] LANE_COUNT = `SNN_LANES, LAST_LAYER = `SNN_LAYERS - 1, ZERO = 0, ONE = 1;
    localparam [N-1:0] ADD = 0, REPLACE = 1, RESET = 2, CLEAR = 3, STOP = 4, SUBTRACT = 5, SUBTRACT_LATE = 6;
    // Masks tell synthesis that a counter's high bits stay zero.
    localparam [N-1:0] SPIKE_MASK = (1 << SPIKES) - 1, LANE_MASK = (2 << $clog2(LANES)) - 1;
    localparam signed [SUM-1:0] NOTHING = 0;
    // A neuron's word is {excess, current, potential, steps to wait, has just fired}, less what no layer has.
    localparam CURRENT_AT = 1 + WAIT + SUM, EXCESS_AT = CURRENT_AT + `SNN_ANY_CURRENT * SUM;
    localparam STATE = EXCESS_AT + `SNN_ANY_EXCESS * SUM;

    function [N-1:0] pick(input [`SNN_LAYERS*N-1:0] by_layer, input [N-1:0] which);
        integer at;
        begin
            pick = by_layer[0+:N];
            for (at = 1; at < `SNN_LAYERS; at = at + 1) if (which == at[N-1:0]) pick = by_layer[at*N+:N];
        end
    endfunction

    wire flows;
    reg valid1, valid2, valid3, valid4, valid5, closes0, closes1, closes2;
    reg [N-1:0] layer0, layer1, layer2, layer3, layer4, layer5, index0, index1, index2, index3, index4, index5;

    // ---- Stage 0: a group's sums shift out, and each neuron's state is read.
    reg [LANES*LANE-1:0] sums;
    reg [N-1:0] lanes_left, neuron0;
    wire ends_layer0 = neuron0 == pick(`SNN_SIZE, layer0) - ONE;
    wire ends_step0 = ends_layer0 && layer0 == LAST_LAYER;
    wire [SUM+LANE-1:0] wide0 = {{SUM{sums[LANE-1]}}, sums[LANE-1:0]};
    wire shifts = flows && lanes_left != 0;
    assign group_ready = lanes_left == 0 || (flows && (lanes_left == ONE || ends_layer0));

    // ---- Stage 1: the sum gets its gain or its shift, and the potential and the excess leak.
    reg signed [SUM-1:0] sum1;
    wire [STATE-1:0] stored1;
    wire [STATE+2*SUM-1:0] state1 = {NOTHING, NOTHING, now == 0 && !is_warm ? {STATE{1'b0}} : stored1};
    wire signed [SUM-1:0] factor1, potential_decay1, excess_decay1, leaked1, excess_left1;
    wire [SUM-1:0] gain1 = {{SUM - 15{1'b0}}, factor1[14:0]};
    wire [SUM-1:0] arriving1 = `SNN_HAS_GAINS != 0 ? $unsigned(sum1) * gain1 : $unsigned(sum1) << factor1[3:0];
    snn_value #(.WIDTH(`SNN_FACTOR_BITS), .DEPTH(`SNN_FACTOR_WORDS), .BY_NEURON(`SNN_FACTOR_BY_NEURON), .FILE({MEMORY_FOLDER, "/factor.mem"}))
        factor_rom (.clk(clk), .read(flows), .layer(layer0), .index(index0), .value(factor1));
    snn_value #(.WIDTH(`SNN_POTENTIAL_DECAY_BITS), .DEPTH(`SNN_POTENTIAL_DECAY_WORDS), .BY_NEURON(`SNN_POTENTIAL_DECAY_BY_NEURON), .FILE({MEMORY_FOLDER, "/potential_decay.mem"}))
        potential_decay_rom (.clk(clk), .read(flows), .layer(layer0), .index(index0), .value(potential_decay1));
    snn_value #(.WIDTH(`SNN_EXCESS_DECAY_BITS), .DEPTH(`SNN_EXCESS_DECAY_WORDS), .BY_NEURON(`SNN_EXCESS_DECAY_BY_NEURON), .FILE({MEMORY_FOLDER, "/excess_decay.mem"}))
        excess_decay_rom (.clk(clk), .read(flows), .layer(layer0), .index(index0), .value(excess_decay1));
    snn_decay potential_leak (.state(state1[1+WAIT+:SUM]), .setting(potential_decay1), .left(leaked1));
    snn_decay excess_leak (.state(state1[EXCESS_AT+:SUM]), .setting(excess_decay1), .left(excess_left1));

    // ---- Stage 2: the current. Where weights come one by one, each adds to what the one before it left.
    reg signed [SUM-1:0] arriving2, current2, before2, leaked2, excess2, drive3;
    reg [WAIT:0] memory2, memory3, memory4;
    reg continues;
    wire signed [SUM-1:0] bias2, fitted2;
    wire signed [SUM-1:0] drive2 = (continues ? drive3 : current2) + arriving2 + bias2;
    wire has_current2 = pick(`SNN_HAS_CURRENT, layer2) != 0;
    wire current_overflows;
    snn_value #(.WIDTH(`SNN_BIAS_BITS), .DEPTH(`SNN_BIAS_WORDS), .BY_NEURON(`SNN_BIAS_BY_NEURON), .FILE({MEMORY_FOLDER, "/bias.mem"}))
        bias_rom (.clk(clk), .read(flows), .layer(layer1), .index(index1), .value(bias2));
    snn_fit #(.LOWEST(`SNN_LOWEST_CURRENT), .HIGHEST(`SNN_HIGHEST_CURRENT), .WRAPS(`SNN_CURRENT_WRAPS))
        current_fit (.sum(drive2), .fitted(fitted2), .overflows(current_overflows));

    // ---- Stage 3: the current leaks.
    reg signed [SUM-1:0] before3, leaked3, excess3;
    wire signed [SUM-1:0] current_decay3, current_left3, potential_bias3, reset3;
    wire owes3 = memory3[0] && pick(`SNN_ON_SPIKE, layer3) == SUBTRACT_LATE;
    snn_value #(.WIDTH(`SNN_CURRENT_DECAY_BITS), .DEPTH(`SNN_CURRENT_DECAY_WORDS), .BY_NEURON(`SNN_CURRENT_DECAY_BY_NEURON), .FILE({MEMORY_FOLDER, "/current_decay.mem"}))
        current_decay_rom (.clk(clk), .read(flows), .layer(layer2), .index(index2), .value(current_decay3));
    snn_value #(.WIDTH(`SNN_POTENTIAL_BIAS_BITS), .DEPTH(`SNN_POTENTIAL_BIAS_WORDS), .BY_NEURON(`SNN_POTENTIAL_BIAS_BY_NEURON), .FILE({MEMORY_FOLDER, "/potential_bias.mem"}))
        potential_bias_rom (.clk(clk), .read(flows), .layer(layer2), .index(index2), .value(potential_bias3));
    snn_value #(.WIDTH(`SNN_RESET_BITS), .DEPTH(`SNN_RESET_WORDS), .BY_NEURON(`SNN_RESET_BY_NEURON), .FILE({MEMORY_FOLDER, "/reset.mem"}))
        reset_rom (.clk(clk), .read(flows), .layer(layer2), .index(index2), .value(reset3));
    snn_decay current_leak (.state(drive3), .setting(current_decay3), .left(current_left3));

    // ---- Stage 4: the potential.
    reg signed [SUM-1:0] before4, leaked4, excess4, drive4, current4, reset4;
    wire signed [SUM-1:0] change4, fitted4;
    wire change_overflows, potential_overflows;
    snn_fit #(.LOWEST(`SNN_LOWEST_POTENTIAL), .HIGHEST(`SNN_HIGHEST_POTENTIAL), .WRAPS(`SNN_POTENTIAL_WRAPS))
        change_fit (.sum(leaked4 + drive4 - before4), .fitted(change4), .overflows(change_overflows)),
        potential_fit (.sum(`SNN_CLAMPS != 0 ? before4 + change4 : leaked4 + drive4), .fitted(fitted4), .overflows(potential_overflows));
    wire [WAIT-1:0] waited4 = memory4[WAIT:1];

    // ---- Stage 5: it stays here while it fires. Then it is stored.
    reg signed [SUM-1:0] potential5, excess5, current5, reset5;
    reg [WAIT-1:0] wait5;
    reg [N-1:0] neuron5, spikes5;
    wire signed [SUM-1:0] fires_above5;
    snn_value #(.WIDTH(`SNN_FIRES_ABOVE_BITS), .DEPTH(`SNN_FIRES_ABOVE_WORDS), .BY_NEURON(`SNN_FIRES_ABOVE_BY_NEURON), .FILE({MEMORY_FOLDER, "/fires_above.mem"}))
        fires_above_rom (.clk(clk), .read(flows), .layer(layer4), .index(index4), .value(fires_above5));
    wire [N-1:0] on_spike = pick(`SNN_ON_SPIKE, layer5), wait_steps = pick(`SNN_WAIT_STEPS, layer5);
    wire signed [SUM-1:0] level5 = potential5 - excess5;
    wire may_fire = pick(`SNN_SPIKING, layer5) != 0 && wait5 == 0 && spikes5 != pick(`SNN_MOST_SPIKES, layer5);
    wire fires = valid5 && may_fire && level5 > fires_above5;
    wire is_done = flows && valid5;
    assign flows = (!valid || ready) && !fires;

    wire [3*SUM+WAIT:0] state5 = {excess5, `SNN_ANY_CURRENT != 0 ? current5 : excess5, potential5, wait5, spikes5 != 0};
    snn_memory #(.WIDTH(STATE), .DEPTH(`SNN_NEURON_WORDS), .ADDRESS_BITS(N)) states (
        .clk(clk), .write(is_done), .write_address(index5), .write_data(state5[STATE-1:0]),
        .read(flows), .address(index0), .data(stored1)
    );

    // The layers' rings lie one after another, each by (word, slot).
    reg [31:0] spikes_so_far;
    reg [N-1:0] word_start;
    wire [N-1:0] slots = pick(`SNN_OWN_SLOTS, layer5);
    wire ends_layer5 = neuron5 == pick(`SNN_SIZE, layer5) - ONE;
    wire ends_step5 = ends_layer5 && layer5 == LAST_LAYER;
    assign ring_write = is_done && (ends_layer5 || &neuron5[4-SPIKE_SHIFT:0]);
    assign ring_address = word_start + (now & (slots - ONE));
    assign ring_word = spikes_so_far | ({{32 - SPIKES{1'b0}}, spikes5[SPIKES-1:0]} << (neuron5[4:0] << SPIKE_SHIFT));
    wire unused = &{1'b0, wide0, factor1, state1, memory4[0], state5, wait_steps};

    always @(posedge clk) begin
        if (shifts) begin
            {sums, lanes_left} <= {sums >> LANE, ends_layer0 ? ZERO : (lanes_left - ONE) & LANE_MASK};
            if (closes0) {neuron0, index0} <= {ends_layer0 ? ZERO : (neuron0 + ONE) & `SNN_NEURON_MASK, ends_step0 ? ZERO : index0 + ONE};
            if (closes0 && ends_layer0) layer0 <= ends_step0 ? ZERO : (layer0 + ONE) & `SNN_LAYER_MASK;
        end
        if (group_valid && group_ready) {sums, lanes_left, closes0} <= {group_sums, LANE_COUNT, group_closes};

        new_overflows <= 3'd0;
        if (ready) valid <= 1'b0;
        if (flows) begin
            {valid1, valid2, valid3, valid4, valid5, valid} <= {shifts, valid1, valid2 && closes2, valid3, valid4, valid5};
            {layer1, layer2, layer3, layer4, layer5, layer} <= {layer0, layer1, layer2, layer3, layer4, layer5};
            {index1, index2, index3, index4, index5} <= {index0, index1, index2, index3, index4};
            {sum1, closes1, closes2} <= {wide0[SUM-1:0], closes0, closes1};

            {arriving2, before2, leaked2, memory2} <= {arriving1, state1[1+WAIT+:SUM], leaked1, state1[WAIT:0]};
            current2 <= `SNN_ANY_CURRENT != 0 ? state1[CURRENT_AT+:SUM] : NOTHING;
            excess2 <= `SNN_ANY_EXCESS != 0 ? excess_left1 : NOTHING;

            if (valid2) {drive3, continues} <= {has_current2 ? fitted2 : drive2, `SNN_ONE_BY_ONE && !closes2};
            {before3, leaked3, excess3, memory3} <= {before2, leaked2, excess2, memory2};

            leaked4 <= leaked3 + potential_bias3 - (owes3 ? reset3 : NOTHING);
            drive4 <= `SNN_ONE_BY_ONE ? current_left3 : drive3;
            current4 <= pick(`SNN_HAS_CURRENT, layer3) != 0 ? current_left3 : NOTHING;
            {before4, excess4, reset4, memory4} <= {before3, excess3, reset3, memory3};

            {potential5, excess5, current5, reset5, spikes5} <= {fitted4, excess4, current4, reset4, ZERO};
            wait5 <= waited4 == 0 || pick(`SNN_ON_SPIKE, layer4) == STOP ? waited4 : waited4 - 1'b1;
            new_overflows <= {2'd0, valid2 && has_current2 && current_overflows} + {2'd0, valid4 && potential_overflows}
                           + {2'd0, valid4 && `SNN_CLAMPS != 0 && change_overflows};

            {potential, fired, neuron, ends_step} <= {level5, spikes5[SPIKES-1:0], neuron5, ends_step5};
        end
        if (fires) begin
            {spikes5, wait5} <= {(spikes5 + ONE) & SPIKE_MASK, wait_steps[WAIT-1:0]};
            if (on_spike == RESET || on_spike == CLEAR) potential5 <= reset5;
            if (on_spike == CLEAR) current5 <= NOTHING;
            if (on_spike == SUBTRACT) potential5 <= potential5 - reset5;
            if (on_spike == REPLACE) excess5 <= reset5;
            if (on_spike == ADD || on_spike == STOP) excess5 <= excess5 + reset5;
        end
        if (is_done) {neuron5, spikes_so_far} <= {ends_layer5 ? ZERO : (neuron5 + ONE) & `SNN_NEURON_MASK, ring_write ? 32'd0 : ring_word};
        if (ring_write) begin
            word_start <= ends_step5 ? ZERO : word_start + slots;
            if (ends_layer5) layers_done <= ends_step5 ? ZERO : layer5 + ONE;
        end

        if (reset) begin
            {lanes_left, layer0, neuron0, index0, neuron5, word_start, layers_done} <= {7 * N{1'b0}};
            {valid1, valid2, valid3, valid4, valid5, valid, continues, new_overflows, spikes_so_far} <= 42'd0;
        end
    end
endmodule

`default_nettype wire
