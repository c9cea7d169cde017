#include "dsp/dc_remover.h"

void dc_remover_measure(struct dc_remover *remover, const struct kernels *kernels,
                        size_t block_samples, const float complex *samples, size_t count)
{
    const float complex removed = remover->to_remove;
    const size_t piece = fewer(count, block_samples);
    for (size_t at = 0; at < count; at += piece) {
        remover->block_sums[remover->group_samples / block_samples] +=
            kernels->sum(samples + at, piece) + removed * (float)piece;
        remover->group_samples += piece;
        if (remover->group_samples == DC_GROUP_BLOCKS * block_samples) {
            struct dc_estimate estimate = remover->estimate;
            dc_take_group(&estimate, dc_group_of(remover->block_sums, block_samples));
            *remover =
                (struct dc_remover){.to_remove = dc_to_remove(&estimate), .estimate = estimate};
        }
    }
}
