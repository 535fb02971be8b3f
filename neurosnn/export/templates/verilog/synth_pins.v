// For `make synth` only. snn_top has more ports than a small package has pins, so its inputs come from a shift
// register and its outputs fold into one pin. Nothing can then be optimised away, and every path is timed.
`default_nettype none
`include "snn_config.vh"
module synth_pins (
    input  wire clk,
    input  wire in,
    output reg  out
);
    localparam IN = `SNN_INPUT_BITS, N = `SNN_COUNT_BITS, WORD = `SNN_LANES * `SNN_WEIGHT_BITS, ALL = 7 + IN + N + WORD;
    reg  [ALL-1:0] inputs;
    wire [  132:0] outputs;

    snn_top top (
        .clk(clk), .resetn(inputs[0]),
        .s_axis_tvalid(inputs[1]), .s_axis_tready(outputs[0]), .s_axis_tdata(inputs[7+:IN]), .s_axis_tuser(inputs[2]), .s_axis_tlast(inputs[3]),
        .m_spikes_tvalid(outputs[1]), .m_spikes_tready(inputs[4]), .m_spikes_tdata(outputs[5+:64]),
        .m_spikes_tuser(outputs[2]), .m_spikes_tlast(outputs[3]),
        .m_result_tvalid(outputs[4]), .m_result_tready(inputs[5]), .m_result_tdata(outputs[69+:64]),
        .weight_write(inputs[6]), .weight_address(inputs[7+IN+:N]), .weight_data(inputs[7+IN+N+:WORD])
    );

    always @(posedge clk) {inputs, out} <= {inputs[ALL-2:0], in, ^outputs};
endmodule
`default_nettype wire
