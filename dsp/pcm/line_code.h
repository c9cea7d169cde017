// The line codes of IRIG 106 chapter 4.
#pragma once

#include "dsp/base/soft_bits.h"
#include "dsp/pcm/data_run.h"
#include "dsp/pcm/kernels.h"

enum line_code {
    CODE_NRZ_L,
    CODE_NRZ_M,
    CODE_NRZ_S,
    CODE_RNRZ_L,
    CODE_BIPHASE_L,
    CODE_BIPHASE_M,
    CODE_BIPHASE_S,
};

// Every code is line[n] = data[n] ^ inverts ^ the earlier bits of the line that its taps name.
struct code_rule {
    int taps[2]; // how many bits back; 0 for none
    bool inverts;
    bool is_biphase; // each bit of the line is sent for half its time, and then its opposite
};

struct code_rule code_rule_of(enum line_code code);

// How many symbols the transmitter sends, and so the receiver decides, for each bit.
static inline int symbols_per_bit(enum line_code code)
{
    return code_rule_of(code).is_biphase ? 2 : 1;
}

// Serves either direction.
struct line_coder {
    struct code_rule rule;
    uint64_t line; // its latest bits, the newest lowest
};

// `inverts_data` applies to the data, on top of what the code does.
struct line_coder line_coder_start(enum line_code code, bool inverts_data);

// Returns the next bit of the line.
bool line_encode(struct line_coder *coder, bool data);

// Takes 1 to WORD_BITS decisions; for biphase, with their halves already paired. A bit of which
// nothing is known comes out as 0, whatever the code.
struct data_run line_decode(struct line_coder *coder, const struct pcm_kernels *kernels,
                            const struct soft_bits *decisions);
