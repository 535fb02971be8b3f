// One of the neurons' constants, by neuron or by layer, with its sign extended. It comes a cycle after its address.
`default_nettype none
`include "snn_config.vh"

module snn_value #(
    parameter WIDTH = 2,
    parameter DEPTH = 2,
    parameter BY_NEURON = 0,
    parameter FILE = ""
) (
    input  wire                              clk,
    input  wire                              read,
    input  wire        [`SNN_COUNT_BITS-1:0] layer,
    input  wire        [`SNN_COUNT_BITS-1:0] index,  // counted through all layers
    output wire signed [  `SNN_SUM_BITS-1:0] value
);
    wire [WIDTH-1:0] word;
    snn_rom #(.WIDTH(WIDTH), .DEPTH(DEPTH), .ADDRESS_BITS(`SNN_COUNT_BITS), .FILE(FILE)) values (
        .clk(clk), .read(read), .address(BY_NEURON != 0 ? index : layer), .data(word)
    );
    assign value = {{`SNN_SUM_BITS - WIDTH{word[WIDTH-1]}}, word};
endmodule

`default_nettype wire
