// Runs snn_top on its test vectors, and fails on any difference from neurosnn's emulator.
//
// The first vector runs at full speed and the others with random stalls on every stream. Then the weights are
// zeroed and loaded again through their port, a sample is cut short by reset, and the first vector runs once more.
`timescale 1ns / 1ps
`default_nettype none
`include "snn_config.vh"
module check;
    localparam N = `SNN_COUNT_BITS, WORD = `SNN_LANES * `SNN_WEIGHT_BITS;

    reg [65:0] beats[0:`SNN_CHECK_BEATS-1];  // {tlast, tuser, tdata}
    reg [63:0] spikes[0:`SNN_CHECK_SPIKES-1];
    reg [159:0] expected[0:`SNN_CHECK_VECTORS > 1 ? `SNN_CHECK_VECTORS - 1 : 1];  // {first beat, first spike, checksum of all potentials, result}
    reg [31:0] answers[0:`SNN_CHECK_ANSWERS > 1 ? `SNN_CHECK_ANSWERS - 1 : 1];  // of a model that never resets, by frame
    reg [WORD-1:0] weights[0:`SNN_WEIGHTS_WORDS-1];

    reg clk = 0, reset = 1, weight_write = 0, in_valid = 0, spikes_ready = 1, result_ready = 1;
    reg [N-1:0] weight_address = 0;
    reg [WORD-1:0] weight_data = 0;
    reg [65:0] beat = 0;
    wire in_ready, spikes_valid, spikes_user, spikes_last, result_valid;
    wire [63:0] spike, result;

    snn_top top (
        .clk(clk), .resetn(!reset),
        .s_axis_tvalid(in_valid), .s_axis_tready(in_ready), .s_axis_tdata(beat[`SNN_INPUT_BITS-1:0]),
        .s_axis_tuser(beat[64]), .s_axis_tlast(beat[65]),
        .m_spikes_tvalid(spikes_valid), .m_spikes_tready(spikes_ready), .m_spikes_tdata(spike),
        .m_spikes_tuser(spikes_user), .m_spikes_tlast(spikes_last),
        .m_result_tvalid(result_valid), .m_result_tready(result_ready), .m_result_tdata(result),
        .weight_write(weight_write), .weight_address(weight_address), .weight_data(weight_data)
    );

    reg [31:0] noise = 32'h1, checksum, next_beat, next_spike, word_sum;
    reg signed [63:0] potential;
    reg all_sent, finished, was_taken;
    integer vectors, vector, frame, cycles, address, bit_index;

    task tick;
        begin
            #1 clk = 1;
            #1 clk = 0;
        end
    endtask

    task pulse_reset;
        begin
            {reset, in_valid} = 2'b10;
            tick;
            reset = 0;
        end
    endtask

    task fail(input [8*40-1:0] what);
        begin
            $display("FAIL: vector %0d, step %0d: %0s", vector, top.trace_step, what);
            $fatal(1);
        end
    endtask

    // Runs one vector, or only its first `most_cycles`.
    task run(input stalls, input integer most_cycles);
        begin
            {next_beat, next_spike} = expected[vector][159:96];
            {checksum, all_sent, finished, frame} = 0;
            if (`SNN_IS_ENDLESS) pulse_reset;
            for (cycles = 0; !finished && cycles != most_cycles; cycles = cycles + 1) begin
                if (stalls) noise = noise * 32'd1664525 + 32'd1013904223;
                if (!in_valid && !all_sent && (!stalls || noise[31])) {in_valid, beat} = {1'b1, beats[next_beat]};
                {spikes_ready, result_ready} = stalls ? noise[30:29] : 2'b11;
                #1 was_taken = in_valid && in_ready;
                if (top.trace_valid && top.trace_ready) begin
                    potential = top.trace_potential;
                    checksum  = checksum * `SNN_CHECK_FACTOR + potential[31:0];
                end
                if (spikes_valid && spikes_ready) begin
                    if (spikes[next_spike] !== (spikes_user && spikes_last ? 64'd0 : spike)) fail("a spike differs");
                    next_spike = next_spike + 1;
                end
                if (result_valid && result_ready && frame < `SNN_CHECK_ANSWERS - 1) begin
                    if (result[31:0] !== answers[frame]) fail("the class differs");
                    frame = frame + 1;
                end else if (result_valid && result_ready) begin
                    if (checksum !== expected[vector][95:64]) fail("a potential differed");
                    if (result !== expected[vector][63:0]) fail("the class or the overflows differ");
                    finished = 1;
                end
                if (cycles[31:2] > `SNN_CHECK_PATIENCE) fail("no result");
                tick;
                if (was_taken) {in_valid, all_sent, next_beat} = {1'b0, beat[65], next_beat + 32'd1};
            end
        end
    endtask

    task load_weights(input zeros);
        for (address = 0; address <= `SNN_WEIGHTS_WORDS; address = address + 1) begin
            weight_write = address < `SNN_WEIGHTS_WORDS;
            if (weight_write) {weight_address, weight_data} = {address[N-1:0], zeros ? {WORD{1'b0}} : weights[address]};
            tick;
            if (weight_write && top.core.arrivals.weights.store.words[address] !== weight_data) fail("a weight was not written");
        end
    endtask

    initial begin
        $readmemh("check_beats.hex", beats);
        $readmemh("check_spikes.hex", spikes);
        $readmemh("check_expected.hex", expected);
        $readmemh("check_answers.hex", answers);
        $readmemh("weights.mem", weights);
        if (!$value$plusargs("vectors=%d", vectors) || vectors > `SNN_CHECK_VECTORS) vectors = `SNN_CHECK_VECTORS;
        repeat (6) tick;
        reset = 0;

        for (vector = 0; vector < vectors; vector = vector + 1) begin
            run(vector > 0 && !$test$plusargs("no_stalls"), -1);
            $display("vector %0d: %0d cycles", vector, cycles);
        end

        // A weight that no vector reaches still counts.
        {vector, word_sum} = 0;
        for (address = 0; address < `SNN_WEIGHTS_WORDS; address = address + 1)
            for (bit_index = 0; bit_index < WORD; bit_index = bit_index + 1)
                word_sum = word_sum * `SNN_CHECK_FACTOR + {31'd0, weights[address][bit_index]};
        if (word_sum !== `SNN_CHECK_WEIGHT_SUM) fail("a weight differs from the exported one");

        load_weights(1);
        load_weights(0);
        run(1, 100);
        pulse_reset;
        run(1, -1);
        $display("PASS: %0d vectors; every spike, potential and class equals the emulator's", vectors);
        $finish;
    end
endmodule
`default_nettype wire
