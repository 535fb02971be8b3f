// From int16 features to the core's spike beats.
//
// Input is one feature per beat, frame after frame, with tlast on the sample's last feature. A table row is one
// frame. A run is the neighbouring channels of one feature, and the feature's bin lists their spikes. A delta
// channel instead follows its feature in moves of a fixed size, with an up or a down spike for each move.
`default_nettype none
`include "snn_config.vh"

module snn_encoder #(
    parameter MEMORY_FOLDER = "."
) (
    input wire clk,
    input wire reset,

    input  wire        s_axis_tvalid,
    output wire        s_axis_tready,
    input  wire [15:0] s_axis_tdata,
    input  wire        s_axis_tlast,

    output wire        m_axis_tvalid,
    input  wire        m_axis_tready,
    output wire [63:0] m_axis_tdata,
    output wire        m_axis_tuser,
    output wire        m_axis_tlast
);
    localparam N = `SNN_COUNT_BITS, ENTRY = `SNN_ENTRY_BITS, ENTRIES = `SNN_ENTRIES_PER_BIN, INDEX = `SNN_INDEX_BITS;
    localparam BIN_BITS = `SNN_BIN_BITS;
    localparam [N-1:0] FEATURES = `SNN_FEATURES, STEPS_PER_FRAME = `SNN_STEPS_PER_FRAME, RUNS = `SNN_RUNS;
    localparam [N-1:0] LAST_START = `SNN_LONGEST_STEPS - `SNN_TAIL_STEPS - `SNN_STEPS_PER_FRAME;
    localparam [N-1:0] CHANNEL_MASK = (1 << `SNN_CHANNEL_BITS) - 1, FIRST_DELTA = `SNN_FIRST_DELTA, ZERO = 0, ONE = 1;
    localparam [2:0] RECEIVE = 0, READ_RUN = 1, READ_FEATURE = 2, READ_BIN = 3, LOAD = 4, EMIT = 5, END_FRAME = 6;

    reg [2:0] state;
    reg [N-1:0] received, start, run, moves;
    reg last_frame, first_frame;
    wire is_too_long = !`SNN_IS_ENDLESS && start > LAST_START;

    // A run is {is_delta, feature, first channel, its table or the size of its moves}.
    wire is_delta;
    wire [INDEX-1:0] feature, first_channel;
    wire [15:0] setting;
    snn_rom #(.WIDTH(2 * INDEX + 17), .DEPTH(`SNN_RUNS_WORDS), .ADDRESS_BITS(N), .FILE({MEMORY_FOLDER, "/runs.mem"})) runs (
        .clk(clk), .read(1'b1), .address(run), .data({is_delta, feature, first_channel, setting})
    );

    wire signed [15:0] code, stored_reference;
    snn_memory #(.WIDTH(16), .DEPTH(`SNN_FEATURE_WORDS), .ADDRESS_BITS(N)) features (
        .clk(clk), .write(s_axis_tvalid && s_axis_tready), .write_address(received), .write_data(s_axis_tdata),
        .read(1'b1), .address({{N - INDEX{1'b0}}, feature}), .data(code)
    );

    // An entry is 1 + {step, channel}, and 0 ends the list.
    wire [ENTRIES*ENTRY-1:0] listed;
    reg [ENTRIES*ENTRY-1:0] entries;
    wire [15:0] rising = {~code[15], code[14:0]};
    snn_rom #(.WIDTH(ENTRIES * ENTRY), .DEPTH(`SNN_BINS_WORDS), .ADDRESS_BITS(16 + BIN_BITS), .FILE({MEMORY_FOLDER, "/bins.mem"})) tables (
        .clk(clk), .read(1'b1), .address({setting, rising[15-:BIN_BITS]}), .data(listed)
    );
    wire [N-1:0] entry = {{N - ENTRY{1'b0}}, entries[ENTRY-1:0]} - ONE;

    reg signed [15:0] reference;
    wire signed [16:0] change = {code[15], code} - {reference[15], reference}, size = {1'b0, setting};
    wire up = change >= size, down = -change >= size;
    wire fires = is_delta ? (up || down) && moves != STEPS_PER_FRAME : entries[ENTRY-1:0] != 0;
    generate
        if (`SNN_RUNS != `SNN_FIRST_DELTA) begin : tracking
            snn_memory #(.WIDTH(16), .DEPTH(`SNN_REFERENCE_WORDS), .ADDRESS_BITS(N)) references (
                .clk(clk), .write(state == EMIT && is_delta), .write_address(run - FIRST_DELTA), .write_data(reference),
                .read(1'b1), .address(run - FIRST_DELTA), .data(stored_reference)
            );
        end else begin : no_tracking
            assign stored_reference = code;
        end
    endgenerate

    wire [N-1:0] step = start + (state == END_FRAME ? ZERO : is_delta ? moves : entry >> `SNN_CHANNEL_BITS);
    wire [N-1:0] channel = {{N - INDEX{1'b0}}, first_channel} + (is_delta ? {{N - 1{1'b0}}, down} : entry & CHANNEL_MASK);
    wire [63:0] step_wide = {{64 - N{1'b0}}, step}, channel_wide = {{64 - N{1'b0}}, channel};
    wire unused = &{1'b0, step_wide[63:24], channel_wide[63:32], rising, FIRST_DELTA};
    assign s_axis_tready = state == RECEIVE;
    assign m_axis_tvalid = (state == EMIT && fires) || state == END_FRAME;
    assign m_axis_tdata = {8'd0, step_wide[23:0], channel_wide[31:0]};
    assign m_axis_tuser = state == END_FRAME;
    assign m_axis_tlast = state == END_FRAME && last_frame;

    always @(posedge clk) begin
        case (state)
            RECEIVE:
            if (s_axis_tvalid) begin
                {received, last_frame, run} <= {received + ONE, s_axis_tlast, ZERO};
                // Frames beyond those that the model can take are left out.
                if (received == FEATURES - ONE || s_axis_tlast) {received, state} <= {ZERO, is_too_long ? END_FRAME : READ_RUN};
            end
            READ_RUN: state <= READ_FEATURE;
            READ_FEATURE: state <= READ_BIN;
            READ_BIN: state <= LOAD;
            LOAD: {entries, reference, moves, state} <= {listed, first_frame ? code : stored_reference, ZERO, EMIT};
            EMIT:
            if (!fires) begin
                {run, state} <= {run + ONE, READ_RUN};
                if (run == RUNS - ONE) {start, state} <= {start + STEPS_PER_FRAME, END_FRAME};
            end else if (m_axis_tready) begin
                {entries, moves} <= {entries >> ENTRY, moves + ONE};
                reference <= down ? reference - setting : reference + setting;
            end
            END_FRAME:
            if (m_axis_tready) begin
                {first_frame, state} <= {last_frame, RECEIVE};
                if (last_frame) start <= ZERO;
            end
            default: state <= RECEIVE;
        endcase
        if (reset) {received, start, first_frame, state} <= {ZERO, ZERO, 1'b1, RECEIVE};
    end
endmodule
`default_nettype wire
