// A write port, and a read port with one cycle of latency that holds its word while `read` is low.
// FILE, if given, is its initial contents.
`default_nettype none

module snn_memory #(
    parameter WIDTH = 8,
    parameter DEPTH = 2,
    parameter ADDRESS_BITS = 2,
    parameter MOST_BITS_IN_LOGIC = 256,
    parameter FILE = ""
) (
    input  wire                    clk,
    input  wire                    write,
    input  wire [ADDRESS_BITS-1:0] write_address,
    input  wire [       WIDTH-1:0] write_data,
    input  wire                    read,
    input  wire [ADDRESS_BITS-1:0] address,
    output reg  [       WIDTH-1:0] data
);
    localparam USED = $clog2(DEPTH);
    wire unused = &{1'b0, write_address[ADDRESS_BITS-1:USED], address[ADDRESS_BITS-1:USED]};

    // No user of this module needs a word in the cycle that writes it, so no bypass logic is needed.
    generate
        if (WIDTH * DEPTH <= MOST_BITS_IN_LOGIC) begin : store
            (* no_rw_check, ram_style = "registers" *) reg [WIDTH-1:0] words[0:DEPTH-1];
        end else begin : store
            (* no_rw_check, ram_style = "block" *) reg [WIDTH-1:0] words[0:DEPTH-1];
        end
    endgenerate
    initial if (FILE != "") $readmemh(FILE, store.words);

    always @(posedge clk) begin
        if (write) store.words[write_address[USED-1:0]] <= write_data;
        if (read) data <= store.words[address[USED-1:0]];
    end
endmodule
`default_nettype wire
