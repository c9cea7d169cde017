// What stands between a channel and its inputs, if it has several or takes bits. Antennas' samples
// are combined, and go on to the channel's receiver as if they were one input's. Streams of bits
// are merged, and go straight to its bit chain.
//
// The output is counted from 0 on a timeline of its own, since any input may come and go. It takes
// its time from the first input that is in use.
#pragma once

#include "daemon/base/ring.h"
#include "daemon/base/timeline.h"
#include "daemon/config/settings.h"
#include "daemon/pipeline/meter.h"
#include "daemon/pipeline/tuning.h"
#include "dsp/diversity/diversity.h"

// Where the output goes. Antennas use the first, which returns false if a GPU has failed.
struct stage_outputs {
    bool (*take_samples)(void *context, const struct sample_block *block, struct error *error);
    void (*take_bits)(void *context, const struct soft_bits *bits);
    void *context;
};

struct diversity_stage;

// `timelines` are those of all the settings' inputs, and must outlive it.
struct diversity_stage *diversity_stage_create(const struct settings *settings,
                                               const struct channel_config *channel,
                                               struct timeline *const *timelines,
                                               struct error *error);
void diversity_stage_destroy(struct diversity_stage *stage);

struct timeline *diversity_stage_timeline(const struct diversity_stage *stage);
// For the questions of struct diversity. Whatever moves the output must go through the next two.
struct diversity *diversity_stage_inner(const struct diversity_stage *stage);

// The work that gives output goes between these two. The second returns the seconds that it took
// without the outputs' own work, or false if those have failed.
void diversity_stage_begin(struct diversity_stage *stage, struct stage_outputs outputs);
bool diversity_stage_end(struct diversity_stage *stage, double *busy_s, struct error *error);

// Takes the block's gap and as many of its samples as there is use for, and leaves the rest in it.
// `slot` is the input's place among the channel's.
void diversity_stage_take(struct diversity_stage *stage, const struct channel_config *channel,
                          size_t slot, struct sample_block *block);

// As in struct diversity, for the input's own sample 0.
void diversity_stage_set_arrival(struct diversity_stage *stage, size_t slot,
                                 struct input_arrival arrival);

// Where the output is, and where it would be if it had taken the inputs up to these samples.
uint64_t diversity_stage_next_sample(const struct diversity_stage *stage);
double diversity_stage_output_s(const struct diversity_stage *stage);
uint64_t diversity_stage_newest_sample(const struct diversity_stage *stage,
                                       const uint64_t next_samples[MAX_INPUTS]);

// What the daemon knows of an input that is away. It is kept here to outlast a reload, and a gap in
// the input clears it.
struct absence {
    double last_arrival_s, output_s; // as it went; 0 if it has not
    bool is_outrun;                  // the output has since gone faster than the clock
};

struct absence *diversity_stage_absence(struct diversity_stage *stage, size_t slot);

// Replaces what the channel's receiver cannot know: its inputs' figures, and its true level and
// carrier.
void diversity_stage_read_status(const struct diversity_stage *stage, enum meter_span span,
                                 struct channel_status *status);
struct optional_number diversity_stage_input_level_dbfs(const struct diversity_stage *stage,
                                                        size_t slot, enum meter_span span);
