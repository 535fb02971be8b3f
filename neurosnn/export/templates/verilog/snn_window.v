// For a model that never resets: one result beat after each frame, in the format that snn_readout.v states.
//
// The output with the highest potential wins, if that is high enough. For a stream, the features must also move as
// they did for that class in training, so this module follows them on their way to the encoder. It takes no feature
// of the next frame until its beat has been taken.
`default_nettype none
`include "snn_config.vh"

module snn_window #(
    parameter MEMORY_FOLDER = "."
) (
    input wire clk,
    input wire reset,

    output wire               takes_feature,
    input  wire               feature_taken,
    input  wire signed [15:0] feature,

    input wire                              trace_valid,
    input wire                              trace_is_output,
    input wire        [`SNN_COUNT_BITS-1:0] trace_neuron,
    input wire signed [  `SNN_SUM_BITS-1:0] trace_potential,
    input wire        [               31:0] overflows,
    input wire                              dropped,

    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    output wire [63:0] m_axis_tdata
);
    localparam N = `SNN_COUNT_BITS, SUM = `SNN_SUM_BITS, SHIFT = `SNN_MOVEMENT_SHIFT, M = 16 + SHIFT, R = `SNN_ROUGHNESS_BITS;
    localparam [N-1:0] FEATURES = `SNN_FEATURES, CLASSES = `SNN_CLASSES, FIRST_ANSWER = `SNN_FIRST_ANSWER_FRAMES;
    localparam [N-1:0] STEPS_PER_FRAME = `SNN_STEPS_PER_FRAME, ZERO = 0, ONE = 1;
    localparam signed [SUM-1:0] LEAST = `SNN_LEAST_SCORE, NO_SCORE = 0;
    localparam [R-1:0] NOTHING = 0;
    localparam [2:0] FETCH = 0, RECEIVE = 1, RANK = 2, READ_LIMITS = 3, COMPARE = 4, MULTIPLY = 5, ANSWER = 6;

    reg [2:0] state;
    reg [N-1:0] index, frames, steps, winner, class_limits, winner_limits;
    reg signed [SUM-1:0] best, second;
    reg [R-1:0] roughness, total, allowed;
    reg [6:0] times;
    reg is_unusual;

    // ---- Leaky sums of each feature's steps, and of the changes in those steps. The loss is rounded up.
    wire [M-1:0] stored_movement;
    wire signed [15:0] stored_last, stored_before;
    wire [M-1:0] movement = frames == 0 ? {M{1'b0}} : stored_movement;
    wire signed [15:0] last = frames == 0 ? feature : stored_last, earlier = frames == 0 ? feature : stored_before;
    wire signed [17:0] change = {{2{feature[15]}}, feature} - {{2{last[15]}}, last};
    wire signed [17:0] bend = change - ({{2{last[15]}}, last} - {{2{earlier[15]}}, earlier});
    wire [17:0] change_size = change[17] ? -change : change, bend_size = bend[17] ? -bend : bend;
    wire [M-1:0] moved = movement - (movement >> SHIFT) - {{M - 1{1'b0}}, |movement[SHIFT-1:0]} + {{SHIFT{1'b0}}, change_size[15:0]};
    wire [R-1:0] leaked_roughness = roughness - (roughness >> SHIFT) - {NOTHING[R-1:1], |roughness[SHIFT-1:0]};

    wire is_out_of_range;
    wire [6:0] roughest;
    generate
        if (`SNN_HAS_LIMITS) begin : limited
            wire [M-1:0] lowest, highest;
            assign is_out_of_range = movement < lowest || movement > highest;
            snn_memory #(.WIDTH(M + 32), .DEPTH(`SNN_MOVEMENT_WORDS), .ADDRESS_BITS(N)) movements (
                .clk(clk), .write(feature_taken), .write_address(index), .write_data({moved, feature, last}),
                .read(1'b1), .address(index), .data({stored_movement, stored_last, stored_before})
            );
            snn_rom #(.WIDTH(2 * M), .DEPTH(`SNN_LIMITS_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/limits.mem"})) limits (
                .clk(clk), .read(1'b1), .address(winner_limits + index), .data({lowest, highest})
            );
            snn_rom #(.WIDTH(7), .DEPTH(`SNN_ROUGHEST_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/roughest.mem"})) roughests (
                .clk(clk), .read(1'b1), .address(winner), .data(roughest)
            );
        end else begin : unlimited
            assign {stored_movement, stored_last, stored_before, is_out_of_range, roughest} = 0;
        end
    endgenerate

    wire last_feature = index == FEATURES - ONE, last_class = trace_neuron == CLASSES - ONE;
    wire answered = best > second && best >= LEAST && frames == FIRST_ANSWER && !is_unusual;
    wire [63:0] winner_wide = {{64 - N{1'b0}}, answered ? winner : ZERO};
    wire unused = &{1'b0, winner_wide[63:16], change_size[17:16], moved, winner_limits, MEMORY_FOLDER};

    assign takes_feature = state == RECEIVE;
    assign m_axis_tvalid = state == ANSWER;
    assign m_axis_tdata = {overflows, 14'd0, dropped, answered, winner_wide[15:0]};

    always @(posedge clk) begin
        case (state)
            FETCH: state <= RECEIVE;
            RECEIVE:
            if (feature_taken) begin
                roughness <= roughness + {NOTHING[R-1:18], bend_size};
                {index, state} <= {last_feature ? ZERO : index + ONE, last_feature ? RANK : FETCH};
                if (last_feature && frames != FIRST_ANSWER) frames <= frames + ONE;
                {best, second, steps, class_limits, total, allowed, times, is_unusual} <= 0;
            end
            RANK:
            if (trace_valid && trace_is_output && steps != STEPS_PER_FRAME - ONE) begin
                if (last_class) steps <= steps + ONE;
            end else if (trace_valid && trace_is_output) begin
                if (trace_potential > best) {best, second, winner, winner_limits} <= {trace_potential, best, trace_neuron, class_limits};
                else if (trace_potential > second) second <= trace_potential;
                class_limits <= class_limits + FEATURES;
                if (last_class) state <= `SNN_HAS_LIMITS ? READ_LIMITS : ANSWER;
            end
            READ_LIMITS: state <= COMPARE;
            COMPARE: begin
                if (is_out_of_range) is_unusual <= 1'b1;
                total <= total + {NOTHING[R-1:M], movement};
                {index, state} <= {last_feature ? ZERO : index + ONE, last_feature ? MULTIPLY : READ_LIMITS};
            end
            // By adding, as the lanes may need every multiplier.
            MULTIPLY:
            if (times != roughest) {allowed, times} <= {allowed + total, times + 7'd1};
            else {is_unusual, state} <= {is_unusual || roughness << `SNN_ROUGHNESS_SHIFT > allowed, ANSWER};
            default: if (m_axis_tready) {roughness, state} <= {leaked_roughness, FETCH};
        endcase
        if (reset) {index, frames, winner, winner_limits, roughness, best, state} <= {{4 * N{1'b0}}, NOTHING, NO_SCORE, FETCH};
    end
endmodule

`default_nettype wire
