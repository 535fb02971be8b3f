// A sample goes in and its class comes out. Every sample starts from rest; a reset abandons one half way.
//
// s_axis    int16 features for a model with an encoder (snn_encoder.v), and otherwise spike beats (snn_core.v)
// m_spikes  every spike of every layer (snn_core.v); tie tready high if you do not need them
// m_result  one beat per sample (snn_readout.v)
// resetn    synchronous and active low, as in AXI
//
// A model that never resets takes frame after frame, ignores tlast, and gives a result for each (snn_window.v).
//
// MEMORY_FOLDER is where the .mem files are, as the tool that reads them sees it. The X_INTERFACE attributes let
// Vivado's block designs connect the clock, the reset and the streams.
`default_nettype none
`include "snn_config.vh"
module snn_top #(
    parameter MEMORY_FOLDER = "."
) (
    (* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 clk CLK" *)
    (* X_INTERFACE_PARAMETER = "ASSOCIATED_BUSIF s_axis:m_spikes:m_result, ASSOCIATED_RESET resetn" *)
    input wire clk,
    (* X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 resetn RST" *)
    (* X_INTERFACE_PARAMETER = "POLARITY ACTIVE_LOW" *)
    input wire resetn,

    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_axis TVALID" *)
    input  wire                       s_axis_tvalid,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_axis TREADY" *)
    output wire                       s_axis_tready,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_axis TDATA" *)
    input  wire [`SNN_INPUT_BITS-1:0] s_axis_tdata,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_axis TUSER" *)
    input  wire                       s_axis_tuser,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 s_axis TLAST" *)
    input  wire                       s_axis_tlast,

    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_spikes TVALID" *)
    output wire        m_spikes_tvalid,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_spikes TREADY" *)
    input  wire        m_spikes_tready,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_spikes TDATA" *)
    output wire [63:0] m_spikes_tdata,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_spikes TUSER" *)
    output wire        m_spikes_tuser,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_spikes TLAST" *)
    output wire        m_spikes_tlast,

    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_result TVALID" *)
    output wire        m_result_tvalid,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_result TREADY" *)
    input  wire        m_result_tready,
    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 m_result TDATA" *)
    output wire [63:0] m_result_tdata,

    input wire                                   weight_write,
    input wire [            `SNN_COUNT_BITS-1:0] weight_address,
    input wire [`SNN_LANES*`SNN_WEIGHT_BITS-1:0] weight_data
);
    wire reset = !resetn;
    wire beat_valid, beat_ready, beat_user, beat_last;
    wire [63:0] beat;
`ifdef SNN_ENCODER
    wire unused = s_axis_tuser;
    wire takes_feature, encoder_ready;
    assign s_axis_tready = takes_feature && encoder_ready;
    snn_encoder #(.MEMORY_FOLDER(MEMORY_FOLDER)) encoder (
        .clk(clk), .reset(reset),
        .s_axis_tvalid(s_axis_tvalid && takes_feature), .s_axis_tready(encoder_ready), .s_axis_tdata(s_axis_tdata),
        .s_axis_tlast(s_axis_tlast && !`SNN_IS_ENDLESS),
        .m_axis_tvalid(beat_valid), .m_axis_tready(beat_ready), .m_axis_tdata(beat), .m_axis_tuser(beat_user), .m_axis_tlast(beat_last)
    );
`else
    assign {beat_valid, beat, beat_user, beat_last} = {s_axis_tvalid, s_axis_tdata, s_axis_tuser, s_axis_tlast};
    assign s_axis_tready = beat_ready;
`endif

    wire trace_valid, trace_ready, trace_finish, trace_is_output, dropped;
    wire [`SNN_SPIKE_BITS-1:0] trace_fired;
    wire [`SNN_COUNT_BITS-1:0] trace_step, trace_neuron;
    wire signed [`SNN_SUM_BITS-1:0] trace_potential;
    wire [31:0] overflows;

    snn_core #(.MEMORY_FOLDER(MEMORY_FOLDER)) core (
        .clk(clk), .reset(reset),
        .s_axis_tvalid(beat_valid), .s_axis_tready(beat_ready), .s_axis_tdata(beat), .s_axis_tuser(beat_user), .s_axis_tlast(beat_last),
        .m_axis_tvalid(m_spikes_tvalid), .m_axis_tready(m_spikes_tready), .m_axis_tdata(m_spikes_tdata),
        .m_axis_tuser(m_spikes_tuser), .m_axis_tlast(m_spikes_tlast),
        .trace_valid(trace_valid), .trace_ready(trace_ready), .trace_finish(trace_finish), .trace_is_output(trace_is_output),
        .trace_fired(trace_fired), .trace_step(trace_step), .trace_neuron(trace_neuron), .trace_potential(trace_potential),
        .overflows(overflows), .dropped(dropped),
        .weight_write(weight_write), .weight_address(weight_address), .weight_data(weight_data)
    );

`ifdef SNN_WINDOW
    wire unused_trace = &{1'b0, trace_finish, trace_fired, trace_step};
    assign trace_ready = 1'b1;
    snn_window #(.MEMORY_FOLDER(MEMORY_FOLDER)) readout (
        .clk(clk), .reset(reset),
        .takes_feature(takes_feature), .feature_taken(s_axis_tvalid && s_axis_tready), .feature(s_axis_tdata),
        .trace_valid(trace_valid), .trace_is_output(trace_is_output), .trace_neuron(trace_neuron),
        .trace_potential(trace_potential), .overflows(overflows), .dropped(dropped),
        .m_axis_tvalid(m_result_tvalid), .m_axis_tready(m_result_tready), .m_axis_tdata(m_result_tdata)
    );
`else
`ifdef SNN_ENCODER
    assign takes_feature = 1'b1;
`endif
    snn_readout #(.MEMORY_FOLDER(MEMORY_FOLDER)) readout (
        .clk(clk), .reset(reset),
        .trace_valid(trace_valid), .trace_ready(trace_ready), .trace_finish(trace_finish), .trace_is_output(trace_is_output),
        .trace_fired(trace_fired), .trace_step(trace_step), .trace_neuron(trace_neuron), .trace_potential(trace_potential),
        .overflows(overflows), .dropped(dropped),
        .m_axis_tvalid(m_result_tvalid), .m_axis_tready(m_result_tready), .m_axis_tdata(m_result_tdata)
    );
`endif
endmodule
`default_nettype wire
