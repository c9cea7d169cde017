// The blind equalizer: least-squares CMA, from dsp/equalizer/cma_core.h, under the control of
// adaptation_core.h.
//
// Each block's fit starts from the last one's taps, but CMA soon forgets where it started. So the
// fits run side by side, by speculation:
//
// 1. The stream is cut into chunks at fixed places, and a block of threads takes each. It starts
//    cold a little early, as in gpu/base/chunks.cuh.
// 2. One block of threads then goes through the chunks in order. A chunk stands if its warm-up
// ended
//    with the same taps as the chunk before. If not, it may follow another ray, or lack taps that
//    were held through a fade. Its blocks are then fitted again in turn, until the two agree.
//
// So no bit slips where chunks meet, and at worst all blocks are fitted in turn.
#include "gpu/equalizer/equalizer.cuh"

#include "gpu/equalizer/cma_passes.cuh"

#include "dsp/equalizer/adaptation_core.h"

// All that one block leaves for the next.
struct block_record {
    struct correction correction;
    struct adaptation adaptation;
    float spectrum[RESPONSE_BINS]; // of the last span that confirmed the taps
};

namespace
{

// In updates of the taps. The first of a warm-up acquires, and the second finds how a ray moves.
constexpr int64_t CHUNK_UPDATES = 4;
constexpr int64_t WARM_UP_UPDATES = 2;
constexpr int SIGNALS = 3; // of a fit, in global memory

// Two sets of taps agree if their outputs differ by less than this share of the power. A twentieth
// of a bit in delay makes 0.01.
constexpr float MOST_DIFFERENCE = 0.02f;
constexpr float MOST_DIFFERENCE_PER_COST = 0.5f; // noise leaves the taps less well defined
// Fill leaves most frequencies empty, and its live bits need those. So each counts at least as much
// as this share of the mean.
constexpr float LEAST_WEIGHT = 0.1f;
constexpr float MOST_COST_RATIO = 1.05f; // of a chunk's taps, to those that they take over from

constexpr int THREADS = 128;
constexpr int WARPS = THREADS / WARP;

// The fit sees every fourth or second output of the channel filter. A thread makes each of those
// points.
__device__ void make_points(const device_equalizer &stage)
{
    const int64_t point = stage.filtered.first + item_index(1);
    if (point >= stage.filtered.end)
        return;
    const device_ring<complex_float> &samples = stage.input.samples;
    const int64_t middle = point * stage.tap_spacing;
    complex_float sum = samples[middle] * stage.filter.from_middle[0];
    UNROLLED
    for (int away = 1; away <= FILTER_REACH_SAMPLES; away++)
        sum += (samples[middle - away] + samples[middle + away]) * stage.filter.from_middle[away];
    stage.points[point] = sum;
}

__device__ bool is_confirmed(const struct adaptation &state)
{
    return state.tracking.has_taps && state.tracking.unconfirmed_quarters == 0;
}

// What a block of threads keeps in shared memory while it fits blocks in turn.
struct fitter {
    struct adaptation_workspace work;
    struct block_record record;
};

__device__ fitter &shared_fitter()
{
    __shared__ fitter one;
    return one;
}

// A null `from` is a cold start.
__device__ void copy_record(block_record &to, const block_record *from)
{
    __syncthreads();
    for (unsigned word = thread_index(); word < sizeof to / sizeof(float4); word += GROUP_THREADS)
        reinterpret_cast<float4 *>(&to)[word] =
            from ? reinterpret_cast<const float4 *>(from)[word] : float4{};
    __syncthreads();
}

__device__ float energy_of_block(const device_equalizer &stage, int64_t block)
{
    const int64_t first =
        block * stage.points_per_block() + first_point_of({0, QUARTERS, 0}, stage.tap_spacing);
    float energy = 0;
    UNROLLED
    for (int point = 0; point < CMA_BLOCK_POINTS; point += GROUP_THREADS)
        energy += power_of(stage.points[first + MAIN_TAP + point + thread_index()]);
    return block_reduce<GROUP_THREADS>(energy);
}

// Takes the shared record on from the block before to this one.
__noinline__ __device__ void fit_block(const device_equalizer &stage, int64_t block)
{
    fitter &shared = shared_fitter();
    struct thread_group group = block_group(nullptr);
    struct cma_points *scratch = stage.scratch + static_cast<size_t>(SIGNALS) * blockIdx.x;
    struct cma cma = {&group, stage.tables, &shared.work.cma, {scratch, scratch + 1, scratch + 2}};
    const cma_source source = {stage.points, block * stage.points_per_block()};
    struct adaptation state = shared.record.adaptation;
    __syncthreads();
    if (thread_index() == 0)
        shared.record.correction.is_split = false;
    if (block % stage.blocks_per_update == 0 &&
        adaptation_is_due(&state, energy_of_block(stage, block))) {
        adaptation_update(&state, &cma, &shared.work, &source, &shared.record.correction);
        FOR_SHARE (&group, bin, is_confirmed(state) ? RESPONSE_BINS : 0)
            shared.record.spectrum[bin] = shared.work.cma.spectrum[bin];
    }
    if (thread_index() == 0)
        shared.record.adaptation = state;
    __syncthreads();
}

// Ends a warm-up. A fit that had begun long ago would owe no work and have no fresh start due, and
// without taps it would examine only one block in eight.
__device__ void settle(struct adaptation &state, int64_t next_update)
{
    constexpr int IDLE_PERIOD = MOST_IDLE_BLOCKS + 1;
    state.owed_work = 0;
    if (state.tracking.has_taps) {
        if (state.tracking.updates_since_disturbance > 0)
            state.tracking.updates_since_disturbance = UPDATES_PER_FRESH_START;
        return;
    }
    state.idle_blocks = (IDLE_PERIOD - static_cast<int>(next_update % IDLE_PERIOD)) % IDLE_PERIOD;
    state.next_idle_blocks = MOST_IDLE_BLOCKS;
}

__device__ void fit_chunks(const device_equalizer &stage)
{
    const int64_t chunk_blocks = CHUNK_UPDATES * stage.blocks_per_update;
    const int64_t first_own = (stage.fitted.first / chunk_blocks + blockIdx.x) * chunk_blocks;
    const int64_t start = max(first_own - WARM_UP_UPDATES * stage.blocks_per_update, int64_t{0});
    const range run = {max(start, stage.fitted.first),
                       min(first_own + chunk_blocks, stage.fitted.end)};
    const auto record_of = [&](int64_t block) -> block_record & {
        return block < first_own ? stage.warm_ups[block] : stage.speculated[block];
    };
    if (run.count() <= 0)
        return;
    block_record &record = shared_fitter().record;
    copy_record(record, run.first > start ? &record_of(run.first - 1) : nullptr);
    // The slowest chunk sets a job's time, and the check of its warm-up finds a wrong minimum
    // anyway. So a warm-up starts with its budget used up, and only its first fit is not rationed.
    if (run.first == start && start < first_own && thread_index() == 0)
        record.adaptation.owed_work = MOST_OWED_WORK + WORK_PER_BLOCK;
    __syncthreads();
    for (int64_t block = run.first; block < run.end; block++) {
        fit_block(stage, block);
        if (block == first_own - 1 && thread_index() == 0)
            settle(record.adaptation, block / stage.blocks_per_update + 1);
        copy_record(record_of(block), &record);
        if (block >= first_own)
            copy_record(stage.records[block], &record);
    }
}

// Whether a chunk's record of a block can take over from the one that stands.
__device__ bool can_take_over(const device_equalizer &stage, const block_record &standing,
                              const block_record &other)
{
    const struct adaptation &a = standing.adaptation, &b = other.adaptation;
    if (!a.tracking.has_taps && !b.tracking.has_taps)
        return true;
    if (!is_confirmed(a) || !is_confirmed(b) || a.tracking.is_active != b.tracking.is_active ||
        a.is_split != b.is_split || b.cost > MOST_COST_RATIO * a.cost)
        return false;
    struct cma_workspace &work = shared_fitter().work.cma;
    const int part = thread_index();
    work.by_tap[part] =
        standing.correction.taps[QUARTERS - 1][part] - other.correction.taps[QUARTERS - 1][part];
    cma_dft(&stage.tables->to_bins, work.by_tap, work.by_bin);
    const float weight = larger(standing.spectrum[part % IMAGINARY], LEAST_WEIGHT);
    const float difference =
        block_reduce<GROUP_THREADS>(weight * squared(work.by_bin[part])) / RESPONSE_BINS;
    return difference < MOST_DIFFERENCE + MOST_DIFFERENCE_PER_COST * a.cost;
}

__device__ void join_chunks(const device_equalizer &stage)
{
    const int64_t chunk_blocks = CHUNK_UPDATES * stage.blocks_per_update;
    int64_t place = stage.fitted.first % chunk_blocks;
    bool is_redoing = *stage.is_redoing;
    block_record &record = shared_fitter().record;
    for (int64_t block = stage.fitted.first; block < stage.fitted.end; block++) {
        const block_record &last = stage.records[block - 1];
        if (place == 0 || is_redoing)
            is_redoing = !can_take_over(
                stage, last, place == 0 ? stage.warm_ups[block - 1] : stage.speculated[block - 1]);
        if (is_redoing) {
            copy_record(record, &last);
            fit_block(stage, block);
            copy_record(stage.records[block], &record);
        }
        place = place + 1 < chunk_blocks ? place + 1 : 0;
    }
    const struct correction &latest = stage.records[stage.fitted.end - 1].correction;
    __syncthreads();
    if (thread_index() < RESPONSE_BINS)
        stage.snapshot->correction.power_gains[thread_index()] = latest.power_gains[thread_index()];
    if (thread_index() == 0) {
        *stage.is_redoing = is_redoing;
        stage.snapshot->correction.is_active = latest.is_active;
        stage.snapshot->afc_offset_bit_rates =
            stage.input.afc_offset_bit_rates(stage.fitted.end * CMA_BLOCK_SEGMENTS - 1);
    }
}

// Both steps are one kernel, so that the fit is compiled only once.
__device__ void fit_blocks(const device_equalizer &stage)
{
    if (stage.is_joining)
        join_chunks(stage);
    else
        fit_chunks(stage);
}

// Filters the 7 samples from `middle` on. With the spacing a constant, each input is loaded once.
template <int SPACING>
__device__ void filter_bit(const complex_float *taps, const complex_float *middle,
                           complex_float (&sums)[SAMPLES_PER_BIT])
{
    UNROLLED
    for (int tap = 0; tap < TAPS; tap++) {
        UNROLLED
        for (int i = 0; i < SAMPLES_PER_BIT; i++)
            add_product(sums[i], taps[tap], middle[i + (tap - MAIN_TAP) * SPACING]);
    }
}

// Applies the taps, interpolated between those of the blocks either side. A warp takes each
// segment, and a lane the 7 samples of one bit.
__device__ void equalize_segments(const device_equalizer &stage)
{
    constexpr int STRIP_SAMPLES = SEGMENT_SAMPLES + 2 * TAP_REACH_SAMPLES;
    __shared__ complex_float strips[WARPS][STRIP_SAMPLES];
    __shared__ complex_float taps_of_warps[WARPS][TAPS];

    const int64_t segment = stage.equalized.first + item_index(WARP);
    if (segment >= stage.equalized.end)
        return;
    const int64_t first = segment * SEGMENT_SAMPLES;
    const struct tap_interpolation interpolation = tap_interpolation_at(segment);
    const struct correction *from = &stage.records[interpolation.from_block].correction;
    const struct correction *to = &stage.records[interpolation.to_block].correction;
    if (!from->is_active && !to->is_active) {
        for (int at = lane_index(); at < SEGMENT_SAMPLES; at += WARP)
            stage.outputs[first + at] = stage.input.samples[first + at];
        return;
    }

    complex_float *strip = strips[warp_index()];
    complex_float *taps = taps_of_warps[warp_index()];
    for (int at = lane_index(); at < STRIP_SAMPLES; at += WARP)
        strip[at] = stage.input.samples[first - TAP_REACH_SAMPLES + at];
    struct tap_source sources[2];
    find_tap_sources(from, to, interpolation, sources);
    for (int tap = lane_index(); tap < TAPS; tap += WARP) {
        const struct complex_lanes sum = interpolated_taps(sources, tap);
        taps[tap] = {sum.re + (tap == MAIN_TAP ? weight_of_bypass(sources) : 0), sum.im};
    }
    __syncwarp();

    const int own = lane_index() * SAMPLES_PER_BIT;
    complex_float sums[SAMPLES_PER_BIT] = {};
    if (stage.tap_spacing == TAP_SPACING)
        filter_bit<TAP_SPACING>(taps, &strip[TAP_REACH_SAMPLES + own], sums);
    else
        filter_bit<WIDE_TAP_SPACING>(taps, &strip[TAP_REACH_SAMPLES + own], sums);
    UNROLLED
    for (int i = 0; i < SAMPLES_PER_BIT; i++)
        stage.outputs[first + own + i] = sums[i];
}

// The most chunks that have work, warm-up included, in so many consecutive blocks.
int64_t chunks_with(int64_t blocks, int blocks_per_update)
{
    if (blocks == 0)
        return 0;
    return blocks_for(blocks - 1 + WARM_UP_UPDATES * blocks_per_update,
                      CHUNK_UPDATES * blocks_per_update) +
           1;
}

} // namespace

void device_equalizer::design(const equalizer_settings &settings, device_resources &resources)
{
    const auto made = std::make_unique<equalizer_design>();
    equalizer_design_make(made.get(), &settings);
    tables = resources.allocate(1, made.get());
    filter = made->filter;
    tap_spacing = made->tap_spacing;
    blocks_per_update = made->blocks_per_update;
    snapshot = resources.allocate<equalizer_snapshot>(1);
}

void device_equalizer::lay_out(arena &arena)
{
    if (!tables)
        return;
    // The taps are interpolated from the block before, and a filter reads the segments either side.
    arena.take(points, filtered.count() + points_per_block() + int64_t{2} * PADDED_TAPS);
    for (device_ring<block_record> *ring : {&records, &speculated, &warm_ups})
        arena.take(*ring, fitted.count() + 3);
    arena.take(outputs, (equalized.count() + 2) * SEGMENT_SAMPLES);
    is_redoing = arena.take<bool>(1);
    scratch =
        arena.take<struct cma_points>(SIGNALS * chunks_with(fitted.count() + 1, blocks_per_update));
}

void device_equalizer::queue(launch_list &queue) const
{
    queue.run<make_points, THREADS>(blocks_for(filtered.count(), THREADS), *this);
    queue.run<fit_blocks, GROUP_THREADS, 1>(chunks_with(fitted.count(), blocks_per_update), *this);
    device_equalizer joining = *this;
    joining.is_joining = true;
    queue.run<fit_blocks, GROUP_THREADS, 1>(fitted.count() > 0, joining);
    queue.run<equalize_segments, THREADS>(blocks_for(equalized.count(), WARPS), *this);
}
