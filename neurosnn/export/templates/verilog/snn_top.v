// A sample goes in and its class comes out. Every sample starts from rest; `reset` abandons one half way.
//
// s_axis    int16 features for a model with an encoder (snn_encoder.v), and otherwise spike beats (snn_core.v)
// m_spikes  every spike of every layer (snn_core.v); tie tready high if you do not need them
// m_result  one beat per sample (snn_readout.v)
`default_nettype none
`include "snn_config.vh"
module snn_top (
    input wire clk,
    input wire reset,

    input  wire                       s_axis_tvalid,
    output wire                       s_axis_tready,
    input  wire [`SNN_INPUT_BITS-1:0] s_axis_tdata,
    input  wire                       s_axis_tuser,
    input  wire                       s_axis_tlast,

    output wire        m_spikes_tvalid,
    input  wire        m_spikes_tready,
    output wire [63:0] m_spikes_tdata,
    output wire        m_spikes_tuser,
    output wire        m_spikes_tlast,

    output wire        m_result_tvalid,
    input  wire        m_result_tready,
    output wire [63:0] m_result_tdata,

    input wire                                   weight_write,
    input wire [            `SNN_COUNT_BITS-1:0] weight_address,
    input wire [`SNN_LANES*`SNN_WEIGHT_BITS-1:0] weight_data
);
    wire beat_valid, beat_ready, beat_user, beat_last;
    wire [63:0] beat;
`ifdef SNN_ENCODER
    wire unused = s_axis_tuser;
    snn_encoder encoder (
        .clk(clk), .reset(reset),
        .s_axis_tvalid(s_axis_tvalid), .s_axis_tready(s_axis_tready), .s_axis_tdata(s_axis_tdata), .s_axis_tlast(s_axis_tlast),
        .m_axis_tvalid(beat_valid), .m_axis_tready(beat_ready), .m_axis_tdata(beat), .m_axis_tuser(beat_user), .m_axis_tlast(beat_last)
    );
`else
    assign {beat_valid, beat, beat_user, beat_last} = {s_axis_tvalid, s_axis_tdata, s_axis_tuser, s_axis_tlast};
    assign s_axis_tready = beat_ready;
`endif

    wire trace_valid, trace_ready, trace_finish, trace_is_output, trace_fired, dropped;
    wire [`SNN_COUNT_BITS-1:0] trace_step, trace_neuron;
    wire signed [`SNN_SUM_BITS-1:0] trace_potential;
    wire [31:0] overflows;

    snn_core core (
        .clk(clk), .reset(reset),
        .s_axis_tvalid(beat_valid), .s_axis_tready(beat_ready), .s_axis_tdata(beat), .s_axis_tuser(beat_user), .s_axis_tlast(beat_last),
        .m_axis_tvalid(m_spikes_tvalid), .m_axis_tready(m_spikes_tready), .m_axis_tdata(m_spikes_tdata),
        .m_axis_tuser(m_spikes_tuser), .m_axis_tlast(m_spikes_tlast),
        .trace_valid(trace_valid), .trace_ready(trace_ready), .trace_finish(trace_finish), .trace_is_output(trace_is_output),
        .trace_fired(trace_fired), .trace_step(trace_step), .trace_neuron(trace_neuron), .trace_potential(trace_potential),
        .overflows(overflows), .dropped(dropped),
        .weight_write(weight_write), .weight_address(weight_address), .weight_data(weight_data)
    );

    snn_readout readout (
        .clk(clk), .reset(reset),
        .trace_valid(trace_valid), .trace_ready(trace_ready), .trace_finish(trace_finish), .trace_is_output(trace_is_output),
        .trace_fired(trace_fired), .trace_step(trace_step), .trace_neuron(trace_neuron), .trace_potential(trace_potential),
        .overflows(overflows), .dropped(dropped),
        .m_axis_tvalid(m_result_tvalid), .m_axis_tready(m_result_tready), .m_axis_tdata(m_result_tdata)
    );
endmodule
`default_nettype wire
