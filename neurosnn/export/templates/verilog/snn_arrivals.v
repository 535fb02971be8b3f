// For each group of neurons: by how much the spikes that reach a knot in this step change each one's slope.
//
// A probe reads one word of a ring at one knot's age. First come the knots of E, each with every tap: a word of the
// sources' ring, and the rows that its cells feed. Then come the knots of R, with the words that hold the group's own
// spikes. Each spike that a probe finds takes one cycle.
//
// On the leaky engine a layer has one knot, so the sums are plain sums of weights, and a recurrent layer has taps on its
// own ring. A profile that fits its current after each spike gets each weight on its own, until `group_closes`.
`default_nettype none
`include "snn_config.vh"

module snn_arrivals #(
    parameter MEMORY_FOLDER = "."
) (
    input  wire                       clk,
    input  wire                       reset,
    input  wire                       start,
    input  wire [`SNN_COUNT_BITS-1:0] now,
    input  wire                       is_warm,
    input  wire [`SNN_COUNT_BITS-1:0] layers_done,
    output wire                       is_searching,

    output wire                       ring_read,
    output wire [`SNN_COUNT_BITS-1:0] ring_address,
    input  wire [               31:0] input_word,
    input  wire [               31:0] layer_word,

    output wire                                group_valid,
    input  wire                                group_ready,
    output wire                                group_closes,
    output wire [`SNN_LANES*`SNN_LANE_BITS-1:0] group_sums,

    input  wire                                   weight_write,
    input  wire [            `SNN_COUNT_BITS-1:0] weight_address,
    input  wire [`SNN_LANES*`SNN_WEIGHT_BITS-1:0] weight_data
);
    localparam N = `SNN_COUNT_BITS, LANES = `SNN_LANES, SUM = `SNN_LANE_BITS, W = `SNN_WEIGHT_BITS;
    localparam CHANGE = `SNN_CHANGE_BITS, AGE = `SNN_AGE_BITS, PLACE = `SNN_PLACE_BITS;
    localparam CELL_SHIFT = $clog2(`SNN_CELL_BITS), SPIKE_SHIFT = $clog2(`SNN_SPIKE_BITS);
    localparam [N-1:0] LANE_COUNT = `SNN_LANES, ZERO = 0, ONE = 1;

    // Picked by comparing: a slice at layer*N can cost a DSP block, and the lanes may need them all.
    function [N-1:0] pick(input [`SNN_LAYERS*N-1:0] by_layer, input [N-1:0] which);
        integer at;
        begin
            pick = by_layer[0+:N];
            for (at = 1; at < `SNN_LAYERS; at = at + 1) if (which == at[N-1:0]) pick = by_layer[at*N+:N];
        end
    endfunction

    // All bits of each cell that is not zero.
    function [31:0] occupied(input [31:0] word, input integer cell_bits);
        integer to, from;
        begin
            occupied = 32'd0;
            for (to = 0; to < 32; to = to + 1)
                for (from = 0; from < cell_bits; from = from + 1) occupied[to] = occupied[to] | word[to-to%cell_bits+from];
        end
    endfunction

    // `flows` moves the last two stages on, and `probes_flow` the ones before them.
    wire flows, probes_flow;

    // ---- Stage 0: count through layers, groups, knots and taps.
    reg busy, own;
    reg [N-1:0] layer, first_neuron, group_weights, group_ring, knot, tap, own_neuron, own_ring;
    wire [N-1:0] size = pick(`SNN_SIZE, layer), own_slots = pick(`SNN_OWN_SLOTS, layer);
    wire [N-1:0] first_knot = pick(`SNN_FIRST_KNOT, layer), first_own_knot = pick(`SNN_FIRST_OWN_KNOT, layer);
    wire [N-1:0] last_knot = pick(`SNN_LAST_KNOT, layer);
    wire [N-1:0] first_tap = pick(`SNN_FIRST_TAP, layer), last_tap = pick(`SNN_LAST_TAP, layer);
    wire [N-1:0] next_group = first_neuron + LANE_COUNT, next_word = own_neuron + 32;
    wire ends_knot = own ? next_word >= next_group || next_word >= size : tap == last_tap;
    wire ends_group = ends_knot && knot == last_knot;
    // A layer that a spike reaches in the very same step must wait for the layer before it.
    wire probes = busy && (pick(`SNN_WAITS, layer) == 0 || layers_done == layer);

    always @(posedge clk) begin
        if (probes && probes_flow) begin
            if (!ends_knot) {tap, own_neuron, own_ring} <= {tap + ONE, next_word, own_ring + own_slots};
            else begin
                {tap, own_neuron, own_ring} <= {first_tap, first_neuron[N-1:5], 5'd0, group_ring};
                {knot, own} <= {knot + ONE, !ends_group && knot + ONE >= first_own_knot};
            end
            if (ends_group) begin
                group_weights <= group_weights + pick(`SNN_ROWS, layer);
                if (next_group < size) begin
                    {first_neuron, knot} <= {next_group, first_knot};
                    if (own) group_ring <= next_group >= next_word ? own_ring + own_slots : own_ring;
                end else begin
                    {layer, first_neuron, tap} <= {(layer + ONE) & `SNN_LAYER_MASK, ZERO, last_tap + ONE};
                    {group_ring, busy} <= {pick(`SNN_OWN_RING, layer + ONE), layer != `SNN_LAYERS - 1};
                end
            end
        end
        if (start) {busy, own, layer, first_neuron, group_weights, group_ring, knot, tap} <= {2'b10, {6 * N{1'b0}}};
        if (reset) busy <= 1'b0;
    end

    // ---- Stage 1: the knot and the tap have been read. Read the ring.
    reg valid1, own1, closes1, of_inputs1;
    reg [N-1:0] source_mask1, own_mask1, own_ring1, first_place1;
    wire [AGE-1:0] knot_age, tap_lag;
    wire [SUM-1:0] change1;
    wire [PLACE-1:0] tap_ring;
    wire signed [PLACE-1:0] tap_row;
    wire [31:0] tap_mask;
    wire is_bias, taps_own;
    snn_rom #(.WIDTH(AGE + SUM), .DEPTH(`SNN_KNOTS_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/knots.mem"})) knots (
        .clk(clk), .read(probes_flow), .address(knot), .data({knot_age, change1})
    );
    snn_rom #(.WIDTH(34 + AGE + 2 * PLACE), .DEPTH(`SNN_TAPS_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/taps.mem"})) taps (
        .clk(clk), .read(probes_flow), .address(tap), .data({is_bias, taps_own, tap_lag, tap_ring, tap_row, tap_mask})
    );
    wire [N-1:0] age = {{N - AGE{1'b0}}, knot_age} + (own1 ? ZERO : {{N - AGE{1'b0}}, tap_lag});
    assign ring_read = probes_flow && valid1;
    assign ring_address = (own1 ? own_ring1 : {{N - PLACE{1'b0}}, tap_ring}) + ((now - age) & (own1 || taps_own ? own_mask1 : source_mask1));

    // ---- Stage 2: the word has been read. A ring holds nothing from before the sample, and the bias fires at step 0.
    reg valid2, own2, closes2, of_inputs2, of_bias2;
    reg [N-1:0] first_place2;
    reg [31:0] mask2;
    reg [SUM-1:0] change2;
    assign is_searching = busy || valid1 || valid2;

    // ---- Stage 3: take one spike from the word. Its place is its row of weights, or the lane of an own spike.
    reg own3, closes3, of_inputs3;
    reg [N-1:0] first_place3;
    reg [31:0] cells;
    reg [SUM-1:0] change3;
    reg [4:0] lowest;
    integer at;
    always @* begin
        lowest = 5'd0;
        for (at = 31; at >= 0; at = at - 1) if (cells[at]) lowest = at[4:0];
    end
    wire [4:0] found = of_inputs3 ? lowest >> CELL_SHIFT : lowest >> SPIKE_SHIFT;
    // Taking 1 off the word takes it off the lowest cell with a spike, and fills the empty cells below that.
    wire [31:0] rest = (cells - 32'd1) & (of_inputs3 ? occupied(cells, `SNN_CELL_BITS) : occupied(cells, `SNN_SPIKE_BITS));
    wire is_last = rest == 0;
    wire [N-1:0] place3 = first_place3 + {{N - 5{1'b0}}, found};
    assign probes_flow = flows && is_last;

    // ---- Stage 4: the weights have been read. Multiply and add.
    reg adds4, own4, closes4;
    reg [N-1:0] lane4;
    reg [SUM-1:0] change4;
    wire [LANES*W-1:0] weights4;
    snn_memory #(.WIDTH(LANES * W), .DEPTH(`SNN_WEIGHTS_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/weights.mem"})) weights (
        .clk(clk), .write(weight_write), .write_address(weight_address), .write_data(weight_data),
        .read(flows), .address(place3), .data(weights4)
    );
    assign group_valid = closes4 || (`SNN_ONE_BY_ONE && adds4);
    assign group_closes = closes4;
    assign flows = !group_valid || group_ready;

    genvar index;
    generate
        for (index = 0; index < LANES; index = index + 1) begin : lanes
            localparam [N-1:0] LANE = index;
            wire signed [W-1:0] weight = weights4[index*W+:W];
`ifdef SNN_LEAKY
            wire signed [W+CHANGE-1:0] product = {{CHANGE{weight[W-1]}}, weight};
`else
            wire signed [CHANGE-1:0] change = change4[CHANGE-1:0];
            wire signed [W+CHANGE-1:0] product = weight * change;
`endif
            wire [SUM-1:0] term = own4 ? change4 : {{SUM - W - CHANGE{product[W+CHANGE-1]}}, product};
            reg [SUM-1:0] sum;
            assign group_sums[index*SUM+:SUM] = adds4 && (!own4 || lane4 == LANE) ? sum + term : sum;
            always @(posedge clk)
                if (reset || (flows && group_valid)) sum <= {SUM{1'b0}};
                else if (flows) sum <= group_sums[index*SUM+:SUM];
        end
    endgenerate

    always @(posedge clk) begin
        if (probes_flow) begin
            {valid1, own1, closes1, of_inputs1, own_ring1} <= {probes, own, ends_group, layer == 0 && !own, own_ring};
            {source_mask1, own_mask1} <= {pick(`SNN_SOURCE_SLOTS, layer) - ONE, own_slots - ONE};
            first_place1 <= own ? own_neuron - first_neuron : group_weights;

            {valid2, own2, closes2, of_inputs2, change2} <= {valid1, own1, closes1, of_inputs1 && !taps_own, change1};
            of_bias2 <= is_bias && !own1;
            mask2 <= (age > now && !is_warm) || (is_bias && !own1 && age != now) ? 32'd0 : own1 ? ~32'd0 : tap_mask;
            first_place2 <= first_place1 + (own1 ? ZERO : {{N - PLACE{tap_row[PLACE-1]}}, tap_row});

            {own3, closes3, of_inputs3, change3, first_place3} <= {own2, valid2 && closes2, of_inputs2, change2, first_place2};
            cells <= !valid2 ? 32'd0 : of_bias2 ? mask2 : mask2 & (of_inputs2 ? input_word : layer_word);
        end else if (flows) cells <= rest;
        if (flows) {adds4, own4, closes4, lane4, change4} <= {cells != 0, own3, closes3 && is_last, place3, change3};
        if (reset) {valid1, valid2, closes3, cells, adds4, closes4} <= 37'd0;
    end
endmodule
`default_nettype wire
