// Saturates or wraps a sum to a register's range.
`default_nettype none
`include "snn_config.vh"

module snn_fit #(
    parameter signed [`SNN_SUM_BITS-1:0] LOWEST = 0,
    parameter signed [`SNN_SUM_BITS-1:0] HIGHEST = 0,
    parameter WRAPS = 0
) (
    input  wire signed [`SNN_SUM_BITS-1:0] sum,
    output wire signed [`SNN_SUM_BITS-1:0] fitted,
    output wire                            overflows
);
    wire signed [`SNN_SUM_BITS-1:0] wrapped = ((sum - LOWEST) & (HIGHEST - LOWEST)) + LOWEST;
    assign overflows = sum < LOWEST || sum > HIGHEST;
    assign fitted = WRAPS != 0 ? wrapped : !overflows ? sum : sum[`SNN_SUM_BITS-1] ? LOWEST : HIGHEST;
endmodule

`default_nettype wire
