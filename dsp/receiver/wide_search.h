// Extends a receiver, on the host or on a GPU, to signals of any index up to 10. Each channel whose
// index is not stated gets a second receiver on the host, with the demodulator of dsp/fsk:
//
//     raw -+-> the usual receiver ---------------------+-> selector -> soft bits
//          +-> onset detector, which wakes             |
//          +-> the last few hundred bits -> wide receiver
//
// The wide receiver sleeps unless it is needed, so a usual link keeps its speed. It is woken at a
// cold start and by the onset detector, and then begins some way back, so no bit is lost. All that
// is decided at fixed places in the stream, from the samples alone.
#pragma once

#include "dsp/receiver/receiver.h"

struct wide_search;

// It has no channels yet, and room for so many. `is_on_gpu` says that the usual receiver leaves the
// host little time for each bit.
struct wide_search *wide_search_create(size_t most_channels, bool is_on_gpu, struct error *error);
// Also destroys the usual receiver. NULL is allowed.
void wide_search_destroy(struct wide_search *search);

// Takes the channel's sink, and leaves in its place the one that the usual receiver must get.
bool wide_search_add_channel(struct wide_search *search, const struct receiver_settings *settings,
                             struct bit_sink *sink, struct error *error);
// Takes over the usual receiver, which has those channels, and returns the whole. To destroy that
// is to destroy the search.
struct receiver *wide_search_wrap(struct wide_search *search, struct receiver *usual);

// Makes it as new, from an input sample on. The caller does the same for the usual receiver.
void wide_search_restart(struct wide_search *search, uint64_t next_sample);
// Likewise from sample 0, but without the frequent looks that a stream's first bits get.
void wide_search_restart_in_mid_stream(struct wide_search *search);
