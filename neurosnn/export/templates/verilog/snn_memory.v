// One block RAM: a write port, and a read port with one cycle of latency. FILE, if given, is its initial contents.
`default_nettype none
module snn_memory #(
    parameter WIDTH = 8,
    parameter DEPTH = 2,
    parameter ADDRESS_BITS = 2,
    parameter FILE = ""
) (
    input  wire                    clk,
    input  wire                    write,
    input  wire [ADDRESS_BITS-1:0] write_address,
    input  wire [       WIDTH-1:0] write_data,
    input  wire [ADDRESS_BITS-1:0] address,
    output reg  [       WIDTH-1:0] data
);
    localparam USED = $clog2(DEPTH);
    wire unused = &{1'b0, write_address[ADDRESS_BITS-1:USED], address[ADDRESS_BITS-1:USED]};

    // No user of this module reads a word in the cycle that writes it, so no bypass logic is needed.
    (* no_rw_check *) reg [WIDTH-1:0] words[0:DEPTH-1];
    initial if (FILE != "") $readmemh(FILE, words);

    always @(posedge clk) begin
        if (write) words[write_address[USED-1:0]] <= write_data;
        data <= words[address[USED-1:0]];
    end
endmodule
`default_nettype wire
