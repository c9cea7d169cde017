// The back end that runs only the detector on a GPU, for a receiver that synchronises on the host.
//
// Everything is allocated at the start. A block then costs three asynchronous copies and a launch
// or two. Each slot has its own stream, so one block's copies run beside the other's kernel.
#include "gpu/pcmfm/cuda_detector.cuh"

#include <algorithm>

#include "gpu/pcmfm/cuda_detector.h"

namespace
{

// 3.7 MB: a copy this long runs at nearly the bus's full rate.
constexpr size_t CAPACITY_SEGMENTS = 2048;
constexpr size_t SLOT_SEGMENTS = CAPACITY_SEGMENTS + DETECTOR_CONTEXT_SEGMENTS;

// Starts only the kernels that the block's parameters ask for.
void queue_kernels(cuda_slot &slot, const struct reference_phases *phases,
                   const detector_params *params, int64_t segments)
{
    const auto [shortest, longest] = std::minmax_element(
        params + 1, params + 1 + segments, [](const detector_params &a, const detector_params &b) {
            return a.window_bits < b.window_bits;
        });
    const detector_stage stage = {phases, slot.on_device, static_cast<int>(segments)};
    launch_list kernels;
    if (shortest->window_bits == WINDOW_OF_TRELLIS)
        queue_trellis(kernels, stage);
    if (longest->window_bits != WINDOW_OF_TRELLIS)
        queue_msd(kernels, longest->window_bits, stage);
    launch_together(slot.queue, &kernels, 1);
}

bool submit(struct detector *base, int slot_index, size_t segments, struct error *error)
{
    cuda_detector &detector = *static_cast<cuda_detector *>(base);
    if (!cuda_select(detector.device_index, error))
        return false;
    cuda_slot &slot = detector.cuda_slots[slot_index];
    const detector_slot &host = detector.slots[slot_index];
    const auto trace = [&](slot_stage stage) {
        if (slot.trace)
            slot.queue.record(slot.trace[stage]);
    };
    trace(BEFORE_UPLOAD);
    slot.queue.copy(slot.on_device.params, host.params, segments + DETECTOR_CONTEXT_SEGMENTS);
    slot.queue.copy(slot.on_device.samples, host.samples, segments + DETECTOR_CONTEXT_SEGMENTS);
    trace(AFTER_UPLOAD);
    queue_kernels(slot, detector.phases, host.params, static_cast<int64_t>(segments));
    trace(AFTER_KERNEL);
    slot.queue.copy(host.soft, slot.on_device.soft, segments * SEGMENT_BITS);
    trace(AFTER_DOWNLOAD);
    slot.queue.record(slot.done);
    return slot.queue.check("starting a block", error);
}

bool collect(struct detector *base, int slot_index, struct error *error)
{
    return cuda_wait(static_cast<cuda_detector *>(base)->cuda_slots[slot_index].done, "detecting",
                     error);
}

// Trial blocks load the kernels, or compile them for a newer GPU, before any sample waits.
bool try_each_kernel(struct detector *base, struct error *error)
{
    for (int window_bits = 0; window_bits <= MSD_MAX_WINDOW_BITS; window_bits++) {
        std::fill_n(base->slots[0].params, 1 + DETECTOR_CONTEXT_SEGMENTS,
                    detector_params{{}, window_bits, 1});
        if (!submit(base, 0, 1, error) || !collect(base, 0, error))
            return false;
    }
    return true;
}

} // namespace

struct detector *cuda_detector_create(enum premod premod, int device_index, struct error *error)
{
    return create_on_device<cuda_detector>(device_index, error, [&](cuda_detector &detector) {
        detector.name = "cuda";
        detector.capacity_segments = CAPACITY_SEGMENTS;
        detector.submit = submit;
        detector.collect = collect;

        device_resources &resources = detector.resources;
        struct reference_phases phases;
        reference_phases_design(&phases, premod);
        detector.phases = resources.allocate(1, &phases);
        for (int i = 0; i < DETECTOR_SLOTS; i++) {
            detector.slots[i] = {
                resources.allocate_pinned<segment_samples>(SLOT_SEGMENTS),
                resources.allocate_pinned<detector_params>(SLOT_SEGMENTS),
                resources.allocate_pinned<float>(CAPACITY_SEGMENTS * SEGMENT_BITS)};
            detector.cuda_slots[i] = {{resources.allocate<segment_samples>(SLOT_SEGMENTS),
                                       resources.allocate<detector_params>(SLOT_SEGMENTS),
                                       resources.allocate<float>(CAPACITY_SEGMENTS * SEGMENT_BITS)},
                                      {resources.create_stream()},
                                      resources.create_event()};
        }
        return resources.check(error) && try_each_kernel(&detector, error);
    });
}
