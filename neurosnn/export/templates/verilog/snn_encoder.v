// From int16 features to the core's spike beats.
//
// Input is one feature per beat, frame after frame, with tlast on the sample's last feature. A table row is one
// frame. For each step of a frame, every channel looks up whether its feature's bin fires in that step. A delta
// channel instead follows its feature in moves of a fixed size, with an up or a down spike for each move.
`default_nettype none
`include "snn_config.vh"
module snn_encoder (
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
    localparam N = `SNN_COUNT_BITS, OFFSET_BITS = `SNN_OFFSET_BITS, SPIKES = `SNN_SPIKES_PER_BIN;
    localparam BIN_BITS = `SNN_BIN_BITS, FEATURE_BITS = `SNN_FEATURE_BITS;
    localparam [N-1:0] FEATURES = `SNN_FEATURES, FRAMES = `SNN_FRAMES, STEPS_PER_FRAME = `SNN_STEPS_PER_FRAME;
    localparam [N-1:0] CHANNELS = `SNN_CHANNELS, LAST_SPIKE = `SNN_SPIKES_PER_BIN - 1, ZERO = 0, ONE = 1;

    localparam [2:0] RECEIVE = 0, READ_CHANNEL = 1, READ_FEATURE = 2, READ_TABLE = 3, EMIT = 4, END_FRAME = 5;
    reg [2:0] state;
    reg [N-1:0] received, frame, offset, step, channel, neuron, spike;
    reg last_frame;

    // A channel is {is_delta, feature, its table or the size of its moves}.
    wire is_delta;
    wire [FEATURE_BITS-1:0] feature;
    wire [15:0] setting;
    snn_rom #(.WIDTH(FEATURE_BITS + 17), .DEPTH(`SNN_CHANNEL_WORDS), .ADDRESS_BITS(N), .FILE("channels.mem")) channels (
        .clk(clk), .address(channel), .data({is_delta, feature, setting})
    );

    wire signed [15:0] code, stored_reference;
    snn_memory #(.WIDTH(16), .DEPTH(`SNN_FEATURE_WORDS), .ADDRESS_BITS(N)) features (
        .clk(clk), .write(s_axis_tvalid && s_axis_tready), .write_address(received), .write_data(s_axis_tdata),
        .address({{N - FEATURE_BITS{1'b0}}, feature}), .data(code)
    );

    // A bin holds the steps at which it fires. All ones is no spike.
    wire [SPIKES*OFFSET_BITS-1:0] spike_offsets;
    wire [15:0] rising = {~code[15], code[14:0]};
    snn_rom #(.WIDTH(SPIKES * OFFSET_BITS), .DEPTH(`SNN_BINS), .ADDRESS_BITS(16 + BIN_BITS), .FILE("bins.mem")) tables (
        .clk(clk), .address({setting, rising[15-:BIN_BITS]}), .data(spike_offsets)
    );

    // Picked by comparing: a slice at spike*OFFSET_BITS can cost a DSP block.
    function [OFFSET_BITS-1:0] pick(input [SPIKES*OFFSET_BITS-1:0] offsets, input [N-1:0] which);
        integer at;
        begin
            pick = offsets[0+:OFFSET_BITS];
            for (at = 1; at < SPIKES; at = at + 1) if (which == at[N-1:0]) pick = offsets[at*OFFSET_BITS+:OFFSET_BITS];
        end
    endfunction

    reg up, down;
    reg signed [15:0] reference;
    wire signed [15:0] present = step == 0 ? code : stored_reference;
    wire signed [16:0] change = {code[15], code} - {present[15], present}, size = {1'b0, setting};
    wire fires = is_delta ? up || down : pick(spike_offsets, spike) == offset[OFFSET_BITS-1:0];
    wire moves_on = state == EMIT && (m_axis_tready || !fires);
    generate
        if (`SNN_DELTAS != 0) begin : tracking
            snn_memory #(.WIDTH(16), .DEPTH(`SNN_CHANNEL_WORDS), .ADDRESS_BITS(N)) references (
                .clk(clk), .write(moves_on), .write_address(channel), .address(channel), .data(stored_reference),
                .write_data(up ? reference + setting : down ? reference - setting : reference)
            );
        end else begin : no_tracking
            wire unused = &{1'b0, reference};
            assign stored_reference = code;
        end
    endgenerate

    wire [63:0] step_wide = {{64 - N{1'b0}}, step}, neuron_wide = {{64 - N{1'b0}}, is_delta && down ? neuron + ONE : neuron};
    wire unused = &{1'b0, step_wide[63:24], neuron_wide[63:32], rising};
    assign s_axis_tready = state == RECEIVE;
    assign m_axis_tvalid = (state == EMIT && fires) || state == END_FRAME;
    assign m_axis_tdata = {8'd0, step_wide[23:0], neuron_wide[31:0]};
    assign m_axis_tuser = state == END_FRAME;
    assign m_axis_tlast = state == END_FRAME && last_frame;

    always @(posedge clk) begin
        case (state)
            RECEIVE:
            if (s_axis_tvalid) begin
                {received, last_frame, offset, channel, neuron} <= {received + ONE, s_axis_tlast, ZERO, ZERO, ZERO};
                // Frames beyond those that the model was made for are left out.
                if (received == FEATURES - ONE || s_axis_tlast) {received, state} <= {ZERO, frame == FRAMES ? END_FRAME : READ_CHANNEL};
            end
            READ_CHANNEL: state <= READ_FEATURE;
            READ_FEATURE: state <= READ_TABLE;
            READ_TABLE: {up, down, reference, spike, state} <= {change >= size, -change >= size, present, ZERO, EMIT};
            EMIT:
            if (moves_on) begin
                if (!is_delta && spike != LAST_SPIKE) spike <= spike + ONE;
                else if (channel != CHANNELS - ONE) begin
                    {channel, neuron, state} <= {channel + ONE, is_delta ? neuron + ONE + ONE : neuron + ONE, READ_CHANNEL};
                end else begin
                    {channel, neuron, offset, step, state} <= {ZERO, ZERO, offset + ONE, step + ONE, READ_CHANNEL};
                    if (offset == STEPS_PER_FRAME - ONE) {frame, state} <= {frame + ONE, END_FRAME};
                end
            end
            END_FRAME:
            if (m_axis_tready) begin
                state <= RECEIVE;
                if (last_frame) {frame, step} <= {ZERO, ZERO};
            end
            default: state <= RECEIVE;
        endcase
        if (reset) {received, frame, step, state} <= {ZERO, ZERO, ZERO, RECEIVE};
    end
endmodule
`default_nettype wire
