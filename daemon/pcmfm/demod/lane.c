#include "daemon/pcmfm/demod/lane.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "dsp/scan/sample_check.h"

enum {
    SUMS = 32 // side by side, which fills eight of the narrowest vectors
};

// Lanes that stay this close find in the page cache what another has fetched from the disk.
static const uint64_t LONGEST_LEAD_BYTES = 1 << 30;
static const double LEAD_CHECK_S = 0.01;

void lane_take_core(struct lane *lane)
{
    TEMP_FAILURE_RETRY(sem_wait(&lane->crew->idle_cores));
}

void lane_return_core(struct lane *lane)
{
    sem_post(&lane->crew->idle_cores);
}

// A NaN or an infinity spoils a sum, and adding is several times as quick as counting them.
static bool is_sum_finite(const float *parts, size_t count)
{
    float sums[SUMS] = {0}, total = 0;
    size_t done = 0;
    for (; done + SUMS <= count; done += SUMS)
        for (size_t index = 0; index < SUMS; index++)
            sums[index] += parts[done + index];
    for (size_t index = 0; index < SUMS; index++)
        total += sums[index] + (done + index < count ? parts[done + index] : 0);
    return isfinite(total);
}

bool lane_counts_non_finite(const struct lane *lane)
{
    return lane == lane->crew->lanes && lane->crew->input->format == IQ_CF32;
}

size_t lane_count_non_finite(const struct lane *lane, struct sample_run run)
{
    if (!lane_counts_non_finite(lane) || is_sum_finite(run.samples, 2 * run.count))
        return 0;
    return count_non_finite((struct excerpt){run.samples, run.count, .format = IQ_CF32});
}

bool lane_follows_retuning(const struct lane *lane)
{
    for (size_t index = 0; index < lane->pipeline->channel_count; index++)
        if (lane->pipeline->channels[index]->config->signal.frequency_hz.is_set)
            return true;
    return false;
}

// One that has ended does not count: the file may have grown since.
static bool is_far_ahead(const struct crew *crew, uint64_t samples)
{
    const uint64_t lead_samples = LONGEST_LEAD_BYTES / iq_sample_bytes(crew->input->format);
    for (const struct lane *other = crew->lanes; other < crew->lanes + crew->lane_count; other++)
        if (!other->has_ended && samples > other->samples + lead_samples)
            return true;
    return false;
}

void lane_report(struct lane *lane, uint64_t samples)
{
    struct crew *crew = lane->crew;
    status_board_post(&crew->board, lane->pipeline);
    lane->samples = samples;
    while (is_far_ahead(crew, samples) && !stop_signal_wait(crew->capture->stop, LEAD_CHECK_S))
        continue;
}

uint64_t crew_samples_done(const struct crew *crew)
{
    uint64_t least = UINT64_MAX;
    for (size_t index = 0; index < crew->lane_count; index++) {
        const uint64_t samples = crew->lanes[index].samples;
        least = samples < least ? samples : least;
    }
    return least;
}
