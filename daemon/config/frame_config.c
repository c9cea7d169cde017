#include "daemon/config/frame_config.h"

static bool finish_pattern(struct frame_config *frames, struct error *error)
{
    const struct hex_number pattern = frames->sync_pattern;
    if (!frames->sync_bits.is_set)
        frames->sync_bits = (struct optional_number){true, 4 * pattern.digits};
    const int bits = (int)frames->sync_bits.value;
    if (bits < MIN_SYNC_BITS || bits > MAX_SYNC_BITS)
        return error_set(error,
                         "%d digits are %d bits; expected %d to %d bits, or their number given too",
                         pattern.digits, bits, MIN_SYNC_BITS, MAX_SYNC_BITS);
    return pattern.value >> bits == 0 ||
           error_set(error, "does not fit in the %d bits given; expected it right-aligned", bits);
}

bool frame_config_finish(struct frame_config *frames, enum key *culprit, struct error *error)
{
    *culprit = KEY_PCM_SYNC_PATTERN;
    if (!frame_config_has_pattern(frames))
        return !(frames->sync_bits.is_set || frames->frame_bits.is_set) ||
               error_set(error,
                         "is missing, though a length is given; expected hexadecimal digits");
    if (!finish_pattern(frames, error))
        return false;
    *culprit = KEY_PCM_FRAME_BITS;
    return frames->frame_bits.value > frames->sync_bits.value ||
           error_set(error, "%s; expected %g to %d, the sync pattern included",
                     frames->frame_bits.is_set ? "leaves no room for data" : "is missing",
                     frames->sync_bits.value + 1, MAX_FRAME_BITS);
}

struct frame_format frame_config_format(const struct frame_config *frames)
{
    return (struct frame_format){
        .sync_pattern = frames->sync_pattern.value,
        .sync_bits = (size_t)frames->sync_bits.value,
        .frame_bits = (size_t)frames->frame_bits.value,
    };
}
