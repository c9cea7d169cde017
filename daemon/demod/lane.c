#include "daemon/demod/lane.h"

#include <errno.h>
#include <unistd.h>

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
