// The PCM line codes of IRIG 106 chapter 4, and the standard's 15-stage randomizer (RNRZ-L).
//
// With y the bits on the line and d the data, every code is one rule, which the decoder applies:
//
//     d[n] = y[n] ^ y[n - taps[0]] ^ y[n - taps[1]] ^ inverts
//
// A decoded soft value is the max-log approximation of that XOR's LLR, also known as the min-sum
// rule: it has the sign of the XOR, and the least of the magnitudes. It takes errors on the line as
// independent. The detector's come mostly in pairs, which error_probability.h allows for.
#pragma once

#include "dsp/pcm/dropout.h"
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

struct code_rule {
    int taps[2]; // how many bits back, up to SOFT_HISTORY_BITS; 0 leaves the term out
    bool inverts;
    bool is_biphase; // each bit of the line is sent for half its time, and then its opposite
};

struct code_rule code_rule_of(enum line_code code);

// How many symbols the transmitter sends, and so the receiver decides, for each bit.
static inline int symbols_per_bit(enum line_code code)
{
    return code_rule_of(code).is_biphase ? 2 : 1;
}

// The shift register, which serves either direction.
struct line_coder {
    struct code_rule rule;
    uint64_t line; // its latest bits, the newest lowest
};

// `inverts_data` applies to the data, on top of what the code does.
struct line_coder line_coder_start(enum line_code code, bool inverts_data);

// Returns the next bit of the line.
bool line_encode(struct line_coder *coder, bool data);

// Takes the line's next 1 to WORD_BITS bits. Their data is the lowest `count` bits of the result.
uint32_t line_decode(struct line_coder *coder, uint32_t line, size_t count);

// The stage that makes the hard decisions and undoes the line code. Its state starts zeroed.
struct line_decoder {
    struct line_coder coder;
    const struct pcm_kernels *kernels;
    struct bit_sink sink; // gets the data

    // Each of these slows the bit chain by a quarter or more, so it is done only for a stage that
    // reads the result.
    bool makes_soft_data;  // if not, the data's `soft` is NULL
    bool weights_dropouts; // see dropout.h; this may be changed between any two runs

    struct soft_xor soft;
    struct dropout_detector dropouts;
};

// The `take` of a bit_sink whose context is a line decoder. Biphase halves must have been paired. A
// bit that stands in for lost samples comes out as 0, whatever the code.
void line_decoder_take(void *context, const struct soft_bits *line);
