// The bit chain: everything between a channel's soft bits and its decoded data and frames.
//
//   soft bits -> biphase pairing -> line decoder -+-> BERT
//                (biphase codes)                  +-> frame synchroniser -> frames
//                                                 +-> data
//
// Every arrow but the frames' carries a struct soft_bits, and each stage knows only the bit_sink
// that follows it. The chain knows nothing of where its bits come from. A further stage, such as an
// error-correcting decoder, is added in join_stages.
#pragma once

#include "dsp/pcm/bert.h"
#include "dsp/pcm/biphase.h"
#include "dsp/pcm/frame_sync.h"

struct bit_chain_settings {
    enum line_code code;
    bool halves_are_paired; // of a biphase code, already
    bool inverts_data;
    bool needs_soft_data;       // for a stage after the line decoder that reads its soft values
    struct frame_format frames; // all zeros for no frame synchroniser
    struct frame_tolerances tolerances;
    bool has_bert;
    enum pattern_kind bert_pattern;
    double bit_rate_hz; // sets how many bits the BERT's recent count covers
    enum simd_level simd;
};

struct bit_chain {
    struct bit_sink input; // takes the symbols on the line, which for biphase are half bits
    struct gap_list gaps;  // the caller adds each gap before the bits around it come

    struct biphase biphase;
    struct line_decoder line_decoder;
    bool has_bert, has_frames;
    struct bert bert;
    struct frame_sync frame_sync;
    struct bit_sink data;
};

// The chain starts zeroed and must not move. Close it even if this fails.
bool bit_chain_open(struct bit_chain *chain, const struct bit_chain_settings *settings,
                    struct bit_sink data, struct frame_sink frames, struct error *error);
void bit_chain_close(struct bit_chain *chain);

// Passes on the bits that the stages hold, for a pause in the input. More bits may follow.
void bit_chain_flush(struct bit_chain *chain);

// At the end of the stream: flushes, and settles the pending errors and frames.
void bit_chain_finish(struct bit_chain *chain);
