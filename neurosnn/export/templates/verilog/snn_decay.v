// What is left of a state after one step. The setting is a shift, or else minus the share that is lost, in 15 bits.
`default_nettype none
`include "snn_config.vh"

module snn_decay (
    input  wire signed [`SNN_SUM_BITS-1:0] state,
    input  wire signed [`SNN_SUM_BITS-1:0] setting,
    output wire signed [`SNN_SUM_BITS-1:0] left
);
    localparam SUM = `SNN_SUM_BITS;

    generate
        if (`SNN_MULTIPLIES != 0) begin : multiplying
            localparam NEAREST = 1, TOWARD_ZERO = 2;
            // The high and the low part are multiplied apart, so that each product fits one DSP block.
            wire signed [SUM+15:0] wide = {{16{state[SUM-1]}}, state};
            wire signed [15:0] high = wide[30:15], low = {1'b0, state[14:0]}, lost = setting[15:0];
            wire signed [31:0] rounding = `SNN_ROUNDING == NEAREST ? 16384 : `SNN_ROUNDING == TOWARD_ZERO && state < 0 ? 32767 : 0;
            wire signed [31:0] of_high = high * lost, of_low = low * lost;
            wire signed [31:0] change = of_high + ((of_low + rounding) >>> 15);
            assign left = state + change[SUM-1:0];
            wire unused = &{1'b0, wide, setting, change};
        end else begin : shifting
            localparam signed [SUM-1:0] ZERO = 0, ONE = 1;
            wire signed [SUM-1:0] leak = state >>> setting[4:0];
            assign left = state - (leak == ZERO && state != ZERO ? ONE : leak);
            wire unused = &{1'b0, setting};
        end
    endgenerate
endmodule

`default_nettype wire
