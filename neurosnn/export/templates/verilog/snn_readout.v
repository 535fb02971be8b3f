// From the last layer's trace to one result beat per sample:
// {overflows[31:0], 14'b0, dropped, answered, class[15:0]}. Silence, a tie and a reject are not answered.
`default_nettype none
`include "snn_config.vh"
module snn_readout #(
    parameter MEMORY_FOLDER = "."
) (
    input wire clk,
    input wire reset,

    input  wire                              trace_valid,
    output wire                              trace_ready,
    input  wire                              trace_finish,
    input  wire                              trace_is_output,
    input  wire        [`SNN_SPIKE_BITS-1:0] trace_fired,
    input  wire        [`SNN_COUNT_BITS-1:0] trace_step,
    input  wire        [`SNN_COUNT_BITS-1:0] trace_neuron,
    input  wire signed [  `SNN_SUM_BITS-1:0] trace_potential,
    input  wire        [               31:0] overflows,
    input  wire                              dropped,

    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    output wire [63:0] m_axis_tdata
);
    localparam N = `SNN_COUNT_BITS, SUM = `SNN_SUM_BITS, S = `SNN_SCORE_BITS;
    localparam [2:0] NONE = 0, PEAK = 1, FIRST_SPIKE = 2, COUNT = 3, TEMPLATE = 4, CORRELATION = 5, KIND = `SNN_READOUT;
    localparam [N-1:0] CLASSES = `SNN_CLASSES, STEPS = `SNN_LONGEST_STEPS, ZERO = 0, ONE = 1;
    localparam [S-1:0] FLOOR = `SNN_FLOOR, MARGIN = `SNN_MARGIN, NOTHING = 0, SPIKE = `SNN_LONGEST_STEPS + 1;

    localparam [2:0] IDLE = 0, READ = 1, UPDATE = 2, READ_FINAL = 3, RANK = 4, ANSWER = 5;
    reg [2:0] state;
    reg [N-1:0] index, winner;
    reg [S-1:0] best, second;

    // Scores are never negative: a peak counts from zero, as no class wins without a positive score.
    wire [S-1:0] stored, level;
    wire [19:0] match;
    wire [S+19:0] match_wide = {NOTHING, match};
    wire [S-1:0] score = trace_step == 0 ? NOTHING : stored;
    wire [S-1:0] potential = trace_potential[SUM-1] ? NOTHING : {{S - SUM{1'b0}}, trace_potential};
    wire [S+N-1:0] earliness = {NOTHING, STEPS - trace_step};
    wire [S-1:0] first = score == 0 ? earliness[S-1:0] : score;
    wire [S+`SNN_SPIKE_BITS-1:0] fired_wide = {NOTHING, trace_fired};
    wire [S-1:0] spikes = `SNN_OUTPUT_SPIKE_BITS == 1 ? {NOTHING[S-1:1], 1'b1} : fired_wide[S-1:0];
    wire [S-1:0] updated = KIND == PEAK ? (potential > score ? potential : score)
                         : trace_fired == 0 ? score
                         : KIND == FIRST_SPIKE ? first
                         : KIND == COUNT ? first + spikes * SPIKE
                         : score + spikes * match_wide[S-1:0];
    wire settled;  // the correlation unit, if there is one, has caught up
    snn_memory #(.WIDTH(S), .DEPTH(`SNN_CLASS_WORDS), .ADDRESS_BITS(N)) scores (
        .clk(clk), .write(state == UPDATE && settled), .write_address(index), .write_data(updated), .read(1'b1), .address(index), .data(stored)
    );

    generate
        if (KIND == TEMPLATE || KIND == CORRELATION) begin : matching
            snn_rom #(.WIDTH(20), .DEPTH(`SNN_MATCH_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/match.mem"})) matches_by_step (
                .clk(clk), .read(1'b1), .address(trace_step * CLASSES + index), .data(match)
            );
        end else begin : no_matching
            assign match = 20'd0;
        end
        if (KIND == CORRELATION) begin : normalised
            snn_correlation #(.MEMORY_FOLDER(MEMORY_FOLDER)) unit (
                .clk(clk), .reset(reset), .record(state == UPDATE), .normalise(state == RANK), .index(index),
                .step(trace_step), .fired(trace_fired[0]), .score(stored), .done(settled), .level(level)
            );
        end else begin : plain
            assign {settled, level} = {1'b1, stored};
        end
    endgenerate

    wire scored = KIND != NONE && trace_valid && trace_is_output;
    wire last_class = index == CLASSES - ONE;
    wire answered = KIND != NONE && best > second && best >= (second > FLOOR ? second : FLOOR) + MARGIN;
    wire [63:0] winner_wide = {{64 - N{1'b0}}, answered ? winner : ZERO};
    wire unused = &{1'b0, winner_wide[63:16], earliness[S+N-1:S], match_wide[S+19:S], fired_wide[S+`SNN_SPIKE_BITS-1:S]};
    assign trace_ready = (state == IDLE && trace_valid && !scored) || (state == ANSWER && m_axis_tready)
                       || (state == UPDATE && settled && (KIND != TEMPLATE || last_class));
    assign m_axis_tvalid = state == ANSWER;
    assign m_axis_tdata = {overflows, 14'd0, dropped, answered, winner_wide[15:0]};

    always @(posedge clk) begin
        case (state)
            IDLE:
            if (scored) {index, state} <= {KIND == TEMPLATE ? ZERO : trace_neuron, READ};
            else if (trace_finish) {index, winner, best, second, state} <= {ZERO, ZERO, NOTHING, NOTHING, KIND == NONE ? ANSWER : READ_FINAL};
            READ: state <= UPDATE;
            UPDATE: if (settled) {index, state} <= {index + ONE, trace_ready ? IDLE : READ};
            READ_FINAL: state <= RANK;
            RANK:
            if (settled) begin
                if (level > best) {best, second, winner} <= {level, best, index};
                else if (level > second) second <= level;
                {index, state} <= {index + ONE, last_class ? ANSWER : READ_FINAL};
            end
            ANSWER: if (m_axis_tready) state <= IDLE;
            default: state <= IDLE;
        endcase
        if (reset) state <= IDLE;
    end
endmodule
`default_nettype wire
