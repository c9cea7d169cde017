// Keeps a ring of points for each channel. The daemon holds them, so that a page that has just been
// opened can show the past.
#include "daemon/monitor/history.h"

#include <math.h>
#include <string.h>

#include "dsp/base/numbers.h"

static size_t ring_index(uint64_t second)
{
    return second % (HISTORY_SECONDS + 1);
}

void history_rearrange(struct history *history, const struct settings *settings)
{
    const struct history earlier = *history;
    history->count = settings->channel_count;
    for (size_t index = 0; index < history->count; index++) {
        struct history_track *track = &history->tracks[index];
        *track = (struct history_track){0}; // the counts too, since a reload may have reset them
        memcpy(track->name, settings->channels[index].name, sizeof track->name);
        for (size_t other = 0; other < earlier.count; other++)
            if (strcmp(earlier.tracks[other].name, track->name) == 0)
                memcpy(track->points, earlier.tracks[other].points, sizeof track->points);
    }
}

// Lock is taken from the counts of bits and not from the flag, so that no fade is too short to
// show.
static void observe_channel(struct history_track *track, struct history_point *point,
                            const struct channel_status *channel, bool ends_second)
{
    if (track->has_counts && channel->bits > track->bits) {
        const double bits = (double)(channel->bits - track->bits);
        const double locked_bits = (double)(channel->locked_bits - track->locked_bits);
        point->has_bits = true;
        point->locked_percent = (uint8_t)fmax(floor(100 * locked_bits / bits), locked_bits > 0);
        const float ebn0_db = (float)channel->ebn0_db.value;
        if (channel->ebn0_db.is_set && (!point->has_ebn0 || ebn0_db < point->lowest_ebn0_db))
            point->lowest_ebn0_db = ebn0_db;
        point->has_ebn0 |= channel->ebn0_db.is_set;
    }
    if (ends_second || !track->has_counts) {
        track->has_counts = true;
        track->bits = channel->bits;
        track->locked_bits = channel->locked_bits;
    }
}

void history_observe(struct history *history, const struct status *status)
{
    const uint64_t second = (uint64_t)status->uptime_s;
    const size_t passed = fewer(second - history->second, HISTORY_SECONDS + 1);
    for (size_t index = 0; index < history->count; index++) {
        struct history_track *track = &history->tracks[index];
        observe_channel(track, &track->points[ring_index(history->second)],
                        &status->channels[index], passed > 0);
        for (size_t back = 0; back < passed; back++)
            track->points[ring_index(second - back)] = (struct history_point){0};
    }
    history->second = second;
}

static json_t *track_object(const struct history_track *track, uint64_t first, uint64_t end)
{
    json_t *ebn0 = json_array(), *lock = json_array();
    for (uint64_t second = first; second < end; second++) {
        const struct history_point point = track->points[ring_index(second)];
        json_array_append_new(ebn0, point.has_ebn0 ? json_integer(lrintf(10 * point.lowest_ebn0_db))
                                                   : json_null());
        json_array_append_new(lock,
                              point.has_bits ? json_integer(point.locked_percent) : json_null());
    }
    return json_pack("{ss so so}", "name", track->name, "ebn0_tenths_db", ebn0, "locked_percent",
                     lock);
}

json_t *history_to_object(const struct history *history, uint64_t first_second)
{
    const uint64_t end = history->second;
    const uint64_t first = end - fewer(end - fewer(first_second, end), HISTORY_SECONDS);
    json_t *channels = json_array();
    for (size_t index = 0; index < history->count; index++)
        json_array_append_new(channels, track_object(&history->tracks[index], first, end));
    return json_pack("{sI si so}", "next_second", (json_int_t)end, "kept_seconds", HISTORY_SECONDS,
                     "channels", channels);
}
