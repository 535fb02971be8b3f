// The correlation readout's normalisation:  level = (score << 10) / isqrt(K << 8),  where K sums the overlap of
// every pair of one output's spikes. Hold `record` or `normalise` until `done`.
`default_nettype none
`include "snn_config.vh"
module snn_correlation #(
    parameter MEMORY_FOLDER = "."
) (
    input wire clk,
    input wire reset,

    input  wire                       record,
    input  wire                       normalise,
    input  wire [`SNN_COUNT_BITS-1:0] index,
    input  wire [`SNN_COUNT_BITS-1:0] step,
    input  wire                       fired,
    input  wire [`SNN_SCORE_BITS-1:0] score,
    output wire                       done,
    output reg  [`SNN_SCORE_BITS-1:0] level
);
    localparam N = `SNN_COUNT_BITS, S = `SNN_SCORE_BITS;
    localparam [N-1:0] CLASSES = `SNN_CLASSES, REACH = `SNN_REACH, ZERO = 0, ONE = 1;
    localparam [S-1:0] NOTHING = 0, TOP_BIT = 1 << (S - 2);
    localparam [6:0] QUOTIENT_BITS = `SNN_SCORE_BITS;

    localparam [2:0] IDLE = 0, READ = 1, ADD = 2, STORE = 3, ROOT = 4, DIVIDE = 5, DONE = 6;
    reg [2:0] state;
    reg [N-1:0] age;
    reg [S-1:0] total, root, trial;
    reg [6:0] bits_left;

    wire [S-1:0] stored_total;
    wire [19:0] overlap;
    wire fired_then;
    snn_memory #(.WIDTH(S), .DEPTH(`SNN_TOTAL_WORDS), .ADDRESS_BITS(N)) totals (
        .clk(clk), .write(state == STORE), .write_address(index), .write_data(total), .read(1'b1), .address(index), .data(stored_total)
    );
    snn_memory #(.WIDTH(1), .DEPTH(`SNN_TRAIN_WORDS), .ADDRESS_BITS(N)) trains (
        .clk(clk), .write(state == IDLE && record), .write_address(step * CLASSES + index), .write_data(fired),
        .read(1'b1), .address((step - age) * CLASSES + index), .data(fired_then)
    );
    snn_rom #(.WIDTH(20), .DEPTH(`SNN_OVERLAP_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/overlap.mem"})) overlaps (
        .clk(clk), .read(1'b1), .address(age), .data(overlap)
    );

    wire [S-1:0] pair = {{S - 20{1'b0}}, overlap};
    wire [S-1:0] shifted = {total[S-2:0], level[S-1]};
    assign done = state == DONE;

    always @(posedge clk) begin
        case (state)
            IDLE:
            if (record) {total, age, state} <= {step == 0 ? NOTHING : stored_total, ZERO, fired ? READ : STORE};
            else if (normalise) {total, root, trial, state} <= {stored_total << 8, NOTHING, TOP_BIT, ROOT};
            READ: state <= ADD;
            ADD: begin
                if (fired_then) total <= total + (age == 0 ? pair : pair << 1);
                {age, state} <= {age + ONE, age == step || age == REACH - ONE ? STORE : READ};
            end
            STORE: state <= DONE;
            // The square root two bits at a time, and then long division with `total` as the remainder.
            ROOT:
            if (trial == 0) {total, level, bits_left, state} <= {NOTHING, score << 10, QUOTIENT_BITS, root == 0 ? DONE : DIVIDE};
            else if (total >= root + trial) {total, root, trial} <= {total - root - trial, (root >> 1) + trial, trial >> 2};
            else {root, trial} <= {root >> 1, trial >> 2};
            DIVIDE: begin
                {total, level} <= {shifted >= root ? shifted - root : shifted, level[S-2:0], shifted >= root};
                bits_left <= bits_left - 7'd1;
                if (bits_left == 1) state <= DONE;
            end
            default: state <= IDLE;
        endcase
        if (reset) state <= IDLE;
    end
endmodule
`default_nettype wire
