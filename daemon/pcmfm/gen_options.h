// Parses the flags of `pcmfm gen` into the settings of the test stream and of the signal generator.
#pragma once

#include "daemon/base/command.h"
#include "daemon/config/frame_config.h"
#include "daemon/pcmfm/player.h"
#include "dsp/sim/generator.h"
#include "dsp/sim/test_stream.h"

struct gen_options {
    const char *output, *bits_output;
    bool is_forced;
    struct player_flags player;
    struct generator_settings signal; // completed from the members below
    struct test_stream_settings stream; // likewise
    struct frame_config frames;
    struct text_list echoes;
    struct optional_number ebn0_db, seconds;
    double clock_ppm, level_dbfs;
    int64_t bits, seed;
};

// Like command_parse. It also completes the signal and the stream.
bool gen_options_parse(int argc, char **argv, struct gen_options *options, enum outcome *outcome);
