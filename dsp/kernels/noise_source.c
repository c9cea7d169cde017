#include "dsp/base/random.h"
#include "dsp/kernels/kernels.h"

void noise_source_seed(struct noise_source *source, uint64_t seed)
{
    uint64_t index = random_at(seed);
    for (int word = 0; word < 4; word++)
        for (int lane = 0; lane < WIDEST_LANES; lane++)
            source->state[word][lane] = (uint32_t)random_at(index++);
}
