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

static size_t find_track(const struct history *history, const char *name)
{
    size_t index = 0;
    while (index < history->count && strcmp(history->tracks[index].name, name) != 0)
        index++;
    return index;
}

static bool has_channel(const struct settings *settings, const char *name)
{
    for (size_t index = 0; index < settings->channel_count; index++)
        if (strcmp(settings->channels[index].name, name) == 0)
            return true;
    return false;
}

void history_rearrange(struct history *history, const struct settings *settings)
{
    struct history_track *tracks = history->tracks;
    size_t kept = 0;
    for (size_t index = 0; index < history->count; index++)
        if (has_channel(settings, tracks[index].name))
            tracks[kept++] = tracks[index];
    history->count = kept;

    for (size_t index = 0; index < settings->channel_count; index++) {
        const char *name = settings->channels[index].name;
        const size_t found = find_track(history, name);
        if (found == history->count) {
            tracks[history->count++] = (struct history_track){0};
            memcpy(tracks[found].name, name, sizeof tracks[found].name);
        }
        const struct history_track displaced = tracks[index];
        tracks[index] = tracks[found];
        tracks[found] = displaced;
        tracks[index].has_counts = false; // a reload may have reset them
    }
}

static void set_locked_percent(struct history_point *point, uint64_t bits, uint64_t locked_bits)
{
    point->has_bits = true;
    const double percent = floor(100 * (double)locked_bits / (double)bits);
    point->locked_percent = (uint8_t)fmax(percent, locked_bits > 0);
}

// Lock is taken from the counts of bits and not from the flag, so that no fade is too short to
// show.
static void observe_channel(struct history_track *track, struct history_point *point,
                            const struct channel_status *channel, bool ends_second)
{
    if (track->has_counts && channel->bits > track->bits) {
        set_locked_percent(point, channel->bits - track->bits,
                           channel->locked_bits - track->locked_bits);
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
