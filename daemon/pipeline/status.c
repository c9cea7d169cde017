#include "daemon/pipeline/status.h"

#include <math.h>

double status_load(const struct status *status)
{
    double load = 0;
    for (size_t index = 0; index < status->channel_count; index++)
        load = fmax(load, status->channels[index].load);
    return load;
}

struct phrase status_describe_link(const struct channel_status *channel)
{
    struct phrase phrase = {""};
    phrase_append(&phrase, "Eb/N0 %.1f dB, carrier %+.0f Hz, %.1f bit/s, h %.3f",
                  text_round(channel->ebn0_db.value, 1),
                  text_round(channel->frequency_offset_hz.value, 0), channel->bit_rate_hz.value,
                  channel->mod_index.value);
    return phrase;
}
