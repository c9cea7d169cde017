#include "dsp/dc_remover.h"

void dc_remover_take(struct dc_remover *remover, size_t block_samples,
                     const float complex *piece_sums, size_t piece_samples, size_t samples)
{
    for (; samples > 0; samples -= piece_samples) {
        remover->block_sums[remover->blocks] += *piece_sums++;
        remover->samples_in_block += piece_samples;
        if (remover->samples_in_block < block_samples)
            continue;
        remover->samples_in_block = 0;
        if (++remover->blocks < DC_GROUP_BLOCKS)
            continue;
        dc_take_group(&remover->estimate, dc_group_of(remover->block_sums, block_samples));
        remover->to_remove = dc_to_remove(&remover->estimate);
        remover->blocks = 0;
        memset(remover->block_sums, 0, sizeof remover->block_sums);
    }
}
