// Merges the channels' lists of kernels, and makes their short copies kernels too.
#include "gpu/base/launch_list.cuh"

#include "gpu/base/reduction.cuh"

namespace
{

constexpr int COPYING_THREADS = 256;
// A copy engine takes some microseconds to start, and serves one channel at a time. It is used only
// for a copy that takes longer than that: 128 KB.
constexpr size_t MOST_WORDS_FOR_A_KERNEL = 1 << 15;

struct word_copy {
    uint32_t *to;
    const uint32_t *from;
    size_t words;
};

__device__ void copy_word(const word_copy &copy)
{
    const auto at = static_cast<size_t>(item_index(1));
    if (at < copy.words)
        copy.to[at] = copy.from[at];
}

} // namespace

void launch_list::copy_by_engine(stream_queue &queue, const step *const steps[], int count)
{
    for (int i = 0; i < count; i++) {
        word_copy copy;
        memcpy(&copy, steps[i]->stage, sizeof copy);
        queue.copy(copy.to, copy.from, copy.words);
    }
}

void launch_list::copy_words(void *to, const void *from, size_t words)
{
    const word_copy copy = {static_cast<uint32_t *>(to), static_cast<const uint32_t *>(from),
                            words};
    if (words > MOST_WORDS_FOR_A_KERNEL)
        add(copy_by_engine, {}, &copy, sizeof copy);
    else
        run<copy_word, COPYING_THREADS>(blocks_for(static_cast<int64_t>(words), COPYING_THREADS),
                                        copy);
}

void launch_list::add(launcher *how, dim3 blocks, const void *stage, size_t bytes)
{
    has_overflowed_ |= step_count_ == MOST_STEPS || used_bytes_ + bytes > MOST_BYTES;
    if (has_overflowed_)
        return;
    steps_[step_count_++] = {how, blocks, memcpy(&stages_[used_bytes_], stage, bytes)};
    used_bytes_ += bytes;
}

// Channels differ in their stages, and leave out kernels that have no work. So the list with the
// most left goes next, and takes along every other that is waiting at the same kernel.
void launch_together(stream_queue &queue, launch_list lists[], int count)
{
    int next[BATCH_CHANNELS] = {};
    const auto steps_left = [&](int list) { return lists[list].step_count_ - next[list]; };
    while (count > 0) {
        int leader = 0;
        for (int list = 1; list < count; list++)
            leader = steps_left(list) > steps_left(leader) ? list : leader;
        if (steps_left(leader) == 0)
            break;
        launch_list::launcher *launch = lists[leader].steps_[next[leader]].launch;
        const launch_list::step *together[BATCH_CHANNELS];
        int taken = 0;
        for (int list = 0; list < count; list++)
            if (steps_left(list) > 0 && lists[list].steps_[next[list]].launch == launch)
                together[taken++] = &lists[list].steps_[next[list]++];
        launch(queue, together, taken);
    }
    for (launch_list *list = lists; list < lists + count; list++) {
        if (list->has_overflowed_ && queue.result == cudaSuccess)
            queue.result = cudaErrorLaunchOutOfResources;
        list->step_count_ = 0;
        list->used_bytes_ = 0;
        list->has_overflowed_ = false;
    }
}
