// A read-only snn_memory.
`default_nettype none
module snn_rom #(
    parameter WIDTH = 8,
    parameter DEPTH = 2,
    parameter ADDRESS_BITS = 2,
    parameter FILE = ""
) (
    input  wire                    clk,
    input  wire                    read,
    input  wire [ADDRESS_BITS-1:0] address,
    output wire [       WIDTH-1:0] data
);
    snn_memory #(.WIDTH(WIDTH), .DEPTH(DEPTH), .ADDRESS_BITS(ADDRESS_BITS), .MOST_BITS_IN_LOGIC(2048), .FILE(FILE)) memory (
        .clk(clk), .write(1'b0), .write_address(address), .write_data({WIDTH{1'b0}}), .read(read), .address(address), .data(data)
    );
endmodule
`default_nettype wire
