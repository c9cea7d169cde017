// What a capture says about itself, whatever its kind. The describers fill it in, and log nothing.
#pragma once

#include <stdlib.h>

#include "daemon/source/file/layout.h"
#include "daemon/source/file/sample_type.h"

// Zeroed, it says nothing. If there are segments, the centre is the first that they give.
struct facts {
    struct sample_type type;
    struct optional_number sample_rate_hz, center_frequency_hz;
    struct optional_time start_time;
};

// The texts follow the capture's name in a message, and are empty if there is nothing to say.
struct description {
    struct facts facts;
    struct layout layout;
    bool is_type_certain;                 // since the program that wrote the samples wrote it too
    bool may_time_be_local;               // and not UTC
    struct phrase type_fault, rate_fault; // why the one that it gives cannot be used
    struct phrase warning;
};

// Of raw samples.
static inline struct description description_blank(void)
{
    return (struct description){.layout = {.data_bytes = TO_THE_END, .channel_count = 1}};
}

static inline void description_free(struct description *description)
{
    free(description->layout.segments);
}

// The warning, ready for one more clause.
static inline struct phrase *description_warning(struct description *description)
{
    if (description->warning.text[0])
        phrase_append(&description->warning, "; it ");
    return &description->warning;
}
