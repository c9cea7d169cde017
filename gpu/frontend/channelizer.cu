// A polyphase DFT filter bank, oversampled by two, in the weighted overlap-add form of Crochiere
// and Rabiner. With M bins and a low-pass prototype h, frame m of bin k is
//
//     y[k][m] = sum over n of x[n] h[m M / 2 - n] exp(-2 pi j k n / M)
//
// The weighted inputs are folded by n modulo M, and one FFT then gives every bin. The prototype is
// centred on 0, so it delays nothing. The host convolves long blocks instead (dsp/channelizer/).
// Here the frames are short and independent, which suits a GPU and lets a job end at any sample.
#include "gpu/frontend/channelizer.cuh"

#include "gpu/base/fft.cuh"

#include "dsp/base/lanes.h"

extern "C" {
#include "dsp/base/kaiser.h"
#include "dsp/base/segment.h"
#include "dsp/frontend/afc_core.h"
}

namespace
{

constexpr int THREADS = 256;
constexpr int BLOCK_POINTS = 2048; // of as many frames as that makes
constexpr int FEWEST_BINS = 8, MOST_BINS = 1024;

// The prototype is flat to 0.75 bins, and falls to its stop band at 1.25, which aliases onto that.
// A channel may lie half a bin off, which leaves this much either side of it.
constexpr double PASSBAND_BINS = 0.25;
constexpr double STOPBAND_DB = 64; // what Kaiser's formula gives for that width and TAPS_PER_BIN

// A channelizer has about the work of three channels that take the whole input.
constexpr int FEWEST_CHANNELS = 4;
// Above this ratio, a resampler's block has too few outputs to keep its threads busy.
constexpr double GREATEST_RESAMPLING_RATIO = 64;

// The samples before the first and from the source's end on are silence.
template <enum iq_format FORMAT>
__device__ complex_float fold(const channelizer_stage &stage, int64_t frame, int point)
{
    const int64_t first = frame * stage.decimation() - stage.reach();
    const int first_tap = static_cast<int>((point - first) & (stage.bins - 1));
    complex_float sum = {};
    UNROLLED
    for (int turn = 0; turn < channelizer_stage::TAPS_PER_BIN; turn++) {
        const int tap = first_tap + turn * stage.bins;
        const bool is_present =
            static_cast<uint64_t>(first + tap) < static_cast<uint64_t>(stage.source.end);
        sum += raw_sample<FORMAT>(stage.source, static_cast<uint32_t>(first) + tap) *
               (is_present ? stage.prototype[tap] : 0);
    }
    return sum;
}

// A block takes consecutive frames, and transforms them together.
__device__ void channelize(const channelizer_stage &stage)
{
    __shared__ complex_float points[BLOCK_POINTS];
    const int bin_shift = __ffs(stage.bins) - 1;
    const int frames = BLOCK_POINTS >> bin_shift;
    const int64_t first = stage.frames.first + int64_t{blockIdx.x} * frames;
    with_format(stage.source.format, [&](auto format) {
        for (int at = thread_index(); at < BLOCK_POINTS; at += THREADS)
            points[at] =
                fold<format.value>(stage, first + (at >> bin_shift), at & (stage.bins - 1));
    });
    block_fft<THREADS>(points, stage.bins, frames);
    for (int at = thread_index(); at < stage.rows * frames; at += THREADS) {
        const int row = at / frames;
        const int frame = at % frames;
        const device_ring<complex_float> ring = {stage.samples + size_t{stage.ring_frames} * row,
                                                 stage.ring_frames - 1};
        if (first + frame < stage.frames.end)
            ring[first + frame] =
                points[(frame << bin_shift) + place_of_bin(stage.row_bins[row], stage.bins)];
    }
}

} // namespace

int channelizer_bins_for(const front_end_settings &settings)
{
    double passband_bit_rates = settings.passband_bit_rates;
    if (settings.afc_range_bit_rates > 0) {
        afc_design made = {};
        afc_design_make(&made, &settings);
        passband_bit_rates = made.passband_bit_rates;
    }
    const double bins = PASSBAND_BINS * settings.samples_per_bit / passband_bit_rates;
    return 1 << ilogb(std::clamp<double>(bins, 1, MOST_BINS));
}

bool channelizer_is_needed(const front_end_settings &settings, int channels)
{
    return channelizer_bins_for(settings) >= FEWEST_BINS &&
           (channels >= FEWEST_CHANNELS ||
            settings.samples_per_bit > GREATEST_RESAMPLING_RATIO * SAMPLES_PER_BIT);
}

void channelizer_stage::design(int wanted_bins, device_resources &resources)
{
    bins = wanted_bins;
    std::vector<float> taps(2 * reach() + 1);
    kaiser_design({1.0 / bins, STOPBAND_DB}, taps.size(), taps.data());
    for (float &tap : taps)
        tap /= static_cast<float>(decimation());
    prototype = resources.allocate(taps.size(), taps.data());
}

void channelizer_stage::allocate(int64_t held_samples, int64_t look_back_frames,
                                 device_resources &resources)
{
    ring_frames = power_of_two_for((held_samples + 2 * int64_t{reach()}) / decimation() + 2 +
                                   look_back_frames);
    samples = resources.allocate<complex_float>(size_t{ring_frames} * rows);
}

void channelizer_stage::queue(launch_list &queue) const
{
    queue.run<channelize, THREADS>(blocks_for(frames.count(), BLOCK_POINTS / bins), *this);
}
