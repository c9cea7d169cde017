// The rows of status_table.c that describe a channel and its stages.
#include <math.h>

#include "daemon/status/status_table.h"

static const double LEAST_POWER_GAIN = 1e-10; // -100 dB stands in for a null of the equalizer

static json_t *polarity(bool is_known, bool is_inverted)
{
    return is_known ? json_string(is_inverted ? "inverted" : "normal") : NULL;
}

// ---- The notch and the blanker

static const struct figure TONE_FIGURES[] = {
    {"frequency_offset_hz", FIGURE_AT(struct removed_tone, frequency_hz), .decimals = 1,
     .label = "frequency", .unit = "Hz"},
    {"level_dbfs", FIGURE_AT(struct removed_tone, level_dbfs), .decimals = 1, .label = "level",
     .unit = "dBFS", .label_decimals = 1},
    {0},
};

static size_t tone_count(struct figure_record record)
{
    return record.is_stalled ? 0 : ((const struct interference_view *)record.base)->tone_count;
}

static json_t *notch_active(struct figure_record record)
{
    return json_boolean(tone_count(record) > 0);
}

static json_t *notch_tones(struct figure_record record)
{
    const struct interference_view *view = record.base;
    json_t *tones = json_array();
    for (size_t index = 0; index < tone_count(record); index++)
        json_array_append_new(tones, figures_of_part(record, TONE_FIGURES, &view->tones[index]));
    return tones;
}

static json_t *notched_bits(struct figure_record record)
{
    return json_integer(llround(((const struct interference_view *)record.base)->notched_bits));
}

static json_t *blanked_bits(struct figure_record record)
{
    return json_integer(llround(((const struct interference_view *)record.base)->blanked_bits));
}

// clang-format off
static const struct figure NOTCH_FIGURES[] = {
    {"active", .derive = notch_active, .label = "active",
     .metric = "notch_active", .help = "Whether the notch is removing a tone"},
    {"bits", .derive = notched_bits, .label = "bits",
     .metric = "notch_periods_total", .help = "Bit periods in which a tone was removed"},
    {"tones", .derive = notch_tones, .members = TONE_FIGURES, .label = "tone"},
    {0},
};

static const struct figure BLANKER_FIGURES[] = {
    {"bits", .derive = blanked_bits, .label = "bits",
     .metric = "blanker_periods_total", .help = "The time that was blanked, in bit periods"},
    {0},
};
// clang-format on

// ---- The equalizer

struct response_point {
    double frequency_hz, gain_db;
};

static const struct figure RESPONSE_FIGURES[] = {
    {"frequency_hz", FIGURE_AT(struct response_point, frequency_hz), .decimals = 1},
    {"gain_db", FIGURE_AT(struct response_point, gain_db), .decimals = 2},
    {0},
};

static json_t *equalizer_response(struct figure_record record)
{
    const struct equalizer_view *view = record.base;
    json_t *points = json_array();
    for (int bin = 0; view->is_active && !record.is_stalled && bin < RESPONSE_BINS; bin++) {
        const double power_gain = fmax((double)view->power_gains[bin], LEAST_POWER_GAIN);
        const struct response_point point = {view->first_hz + bin * view->step_hz,
                                             10 * log10(power_gain)};
        json_array_append_new(points, figures_of_part(record, RESPONSE_FIGURES, &point));
    }
    return points;
}

// clang-format off
static const struct figure EQUALIZER_FIGURES[] = {
    {"active", FIGURE_AT(struct equalizer_view, is_active), .is_live = true, .label = "active",
     .metric = "equalizer_active", .help = "Whether the equalizer is undoing an echo"},
    {"response", .derive = equalizer_response, .members = RESPONSE_FIGURES},
    {0},
};
// clang-format on

// ---- The frame synchroniser

static const char *const FRAME_STATES[] = {
    [FRAME_SEARCH] = "search",
    [FRAME_CHECK] = "check",
    [FRAME_LOCK] = "lock",
    [FRAME_FLYWHEEL] = "flywheel",
    NULL,
};

static json_t *frames_polarity(struct figure_record record)
{
    const struct frame_status *frames = record.base;
    const bool is_locked = frames->state == FRAME_LOCK && !record.is_stalled;
    return polarity(is_locked || frames->frames > 0, frames->is_inverted);
}

#define IN_FRAMES(member) FIGURE_AT(struct frame_status, member)

// clang-format off
static const struct figure FRAME_FIGURES[] = {
    {"state", IN_FRAMES(state), .states = FRAME_STATES, .is_live = true, .label = "state",
     .metric = "frame_sync_state", .help = "Whether the frame synchroniser is in this state"},
    {"polarity", .derive = frames_polarity, .label = "polarity"},
    {"frames", IN_FRAMES(frames), .label = "frames",
     .metric = "frame_sync_frames_total", .help = "Frames put out"},
    {"sync_errors", IN_FRAMES(sync_errors), .label = "wrong sync bits",
     .metric = "frame_sync_errors_total", .help = "Wrong bits in their sync patterns"},
    {"flywheel_frames", IN_FRAMES(flywheel_frames), .label = "on the flywheel",
     .metric = "frame_sync_flywheel_frames_total", .help = "Frames whose pattern was missed"},
    {"incomplete_frames", IN_FRAMES(incomplete_frames), .label = "left out at gaps",
     .metric = "frame_sync_incomplete_frames_total",
     .help = "Frames left out, since they lie across a gap in the input"},
    {"noise_frames", IN_FRAMES(noise_frames), .label = "left out as noise",
     .metric = "frame_sync_noise_frames_total",
     .help = "Frames left out, since their bits look like noise"},
    {"slips", IN_FRAMES(slips), .label = "slips",
     .metric = "frame_sync_slips_total", .help = "Patterns that came early or late"},
    {"lock_losses", IN_FRAMES(lock_losses), .label = "lock losses",
     .metric = "frame_sync_lock_losses_total", .help = "How often frame lock was lost"},
    {0},
};
// clang-format on

// ---- The bit error rate tester

static bool bert_has_locked(struct figure_record record)
{
    const struct bert_status *bert = record.base;
    return (bert->locked && !record.is_stalled) || bert->lock_losses > 0 || bert->total.bits > 0;
}

static json_t *bert_polarity(struct figure_record record)
{
    const struct bert_status *bert = record.base;
    return polarity(bert_has_locked(record), bert->is_inverted);
}

static json_t *bert_found_in(struct figure_record record)
{
    const struct bert_status *bert = record.base;
    return bert_has_locked(record) ? json_string(bert->is_on_line ? "line" : "data") : NULL;
}

static json_t *error_rate(struct error_count counted)
{
    return counted.bits > 0 ? json_real((double)counted.errors / (double)counted.bits) : NULL;
}

static json_t *bert_total_rate(struct figure_record record)
{
    const struct bert_status *bert = record.base;
    return error_rate(bert->total);
}

static json_t *bert_recent_rate(struct figure_record record)
{
    const struct bert_status *bert = record.base;
    return record.is_stalled ? NULL : error_rate(bert->recent);
}

#define IN_BERT(member) FIGURE_AT(struct bert_status, member)

// clang-format off
static const struct figure BERT_FIGURES[] = {
    {"locked", IN_BERT(locked), .is_live = true, .label = "locked",
     .metric = "bert_locked", .help = "Whether the error rate tester has its pattern"},
    {"polarity", .derive = bert_polarity, .label = "polarity"},
    {"found_in", .derive = bert_found_in, .label = "found in"},
    {"bits", IN_BERT(total.bits), .label = "bits",
     .metric = "bert_comparisons_total", .help = "Bits compared with the pattern"},
    {"errors", IN_BERT(total.errors), .label = "errors",
     .metric = "bert_errors_total", .help = "Those of them that were wrong"},
    {"ber", .derive = bert_total_rate,
     .label = "overall rate", .is_error_rate = true, .label_after = "recent_ber"},
    {"recent_ber", .derive = bert_recent_rate,
     .label = "recent rate", .is_error_rate = true, .label_after = "found_in",
     .metric = "bert_recent_error_ratio", .help = "The recent error rate"},
    {"uncompared_bits", IN_BERT(uncompared_bits), .label = "not compared"},
    {"slips", IN_BERT(slips), .label = "slips",
     .metric = "bert_slips_total", .help = "How often the pattern slipped"},
    {"lock_losses", IN_BERT(lock_losses), .label = "lock losses",
     .metric = "bert_lock_losses_total", .help = "How often the pattern was lost"},
    {0},
};
// clang-format on

// ---- Diversity

static const char *const ROLES[] = {
    [ROLE_AWAY] = "away",
    [ROLE_SEARCHING] = "searching",
    [ROLE_USED] = "used",
    [ROLE_DIFFERENT_DATA] = "different_data",
    NULL,
};

static json_t *claimed_error_rate(struct figure_record record)
{
    const struct optional_number rate = ((const struct branch_status *)record.base)->error_rate;
    return rate.is_set && !record.is_stalled ? json_real(rate.value) : NULL;
}

#define IN_BRANCH(member) FIGURE_AT(struct branch_status, member), .is_live = true

// clang-format off
static const struct figure BRANCH_FIGURES[] = {
    {"name", FIGURE_AT(struct branch_status, name), .label = "name", .metric_label = "input"},
    {"state", IN_BRANCH(role), .states = ROLES, .label = "state",
     .metric = "diversity_input_state", .help = "Whether the channel has the input in this state"},
    {"level_dbfs", IN_BRANCH(level_dbfs), .decimals = 2,
     .label = "level", .unit = "dBFS", .label_decimals = 1,
     .metric = "diversity_input_level_dbfs", .help = "Its signal and noise within the channel filter"},
    {"ebn0_db", IN_BRANCH(ebn0_db), .decimals = 2, .label = "Eb/N0", .unit = "dB", .label_decimals = 1,
     .metric = "diversity_input_ebn0_db", .help = "Its own Eb/N0, from its envelope"},
    {"frequency_offset_hz", IN_BRANCH(frequency_offset_hz), .decimals = 1,
     .label = "carrier offset", .unit = "Hz",
     .metric = "diversity_input_frequency_offset_hertz", .help = "Its carrier from its own centre"},
    {"claimed_ber", .derive = claimed_error_rate, .label = "claimed rate", .is_error_rate = true,
     .metric = "diversity_input_claimed_error_ratio", .help = "The error rate that its bits claim"},
    {"delay_bits", IN_BRANCH(delay_bits), .decimals = 2, .label = "delay", .unit = "bits", .label_decimals = 1,
     .metric = "diversity_input_delay_periods", .help = "Bit periods behind the first input in use"},
    {"share", IN_BRANCH(share), .decimals = 3, .label = "share", .label_decimals = 2,
     .metric = "diversity_input_share_ratio", .help = "Its share of the output"},
    {"notch_active", IN_BRANCH(is_notching), .label = "notch"},
    {"equalizer_active", IN_BRANCH(is_equalizing), .label = "equalizer"},
    {0},
};
// clang-format on

static json_t *branches(struct figure_record record)
{
    const struct diversity_status *diversity = record.base;
    json_t *array = json_array();
    for (size_t slot = 0; slot < diversity->count; slot++)
        json_array_append_new(array,
                              figures_of_part(record, BRANCH_FIGURES, &diversity->branches[slot]));
    return array;
}

// clang-format off
static const struct figure DIVERSITY_FIGURES[] = {
    {"gain_db", FIGURE_AT(struct diversity_status, gain_db), .decimals = 2, .is_live = true,
     .label = "gain", .unit = "dB", .label_decimals = 1,
     .metric = "diversity_gain_db", .help = "The antennas' Eb/N0 together, over the best one's"},
    {"inputs", .derive = branches, .members = BRANCH_FIGURES, .label = "diversity input"},
    {0},
};
// clang-format on

// ---- A channel

static const struct figure FALLBACK_FIGURES[] = {
    {"cause", FIGURE_AT(struct fallback_status, cause), .label = "cause"},
    {"lost_samples", FIGURE_AT(struct fallback_status, lost_samples), .label = "samples lost"},
    {0},
};

static json_t *channel_fallback(struct figure_record record)
{
    const struct channel_status *channel = record.base;
    return figures_of_part(record, FALLBACK_FIGURES,
                           channel->fallback.cause ? &channel->fallback : NULL);
}

static json_t *channel_from(struct figure_record record)
{
    const struct diversity_status *inputs =
        &((const struct channel_status *)record.base)->diversity;
    json_t *names = json_array();
    for (size_t slot = 0; slot < inputs->count; slot++) {
        json_t *name = figure_text(inputs->branches[slot].name);
        json_array_append_new(names, name ? name : json_null());
    }
    return names;
}

static json_t *channel_outputs(struct figure_record record)
{
    const struct channel_status *channel = record.base;
    json_t *outputs = json_array();
    for (size_t index = 0; index < channel->output_count; index++)
        json_array_append_new(outputs,
                              figures_of_part(record, OUTPUT_FIGURES, &channel->outputs[index]));
    return outputs;
}

#define IN_CHANNEL(member) FIGURE_AT(struct channel_status, member)
#define IN_CHANNEL_IF(member, is_present)                                                          \
    FIGURE_OBJECT_AT(struct channel_status, member, is_present)

// clang-format off
const struct figure CHANNEL_FIGURES[] = {
    {"name", IN_CHANNEL(name), .label = "name", .metric_label = "channel"},
    {"from", .derive = channel_from},
    {"backend", IN_CHANNEL(backend), .label = "back end",
     .metric = "channel_backend_info", .help = "Where the channel runs"},
    {"fallback", .derive = channel_fallback, .members = FALLBACK_FIGURES, .label = "GPU failure",
     .metric = "channel_gpu_failed", .is_presence_metric = true,
     .help = "Whether the CPU has taken over from a GPU"},
    {"load", IN_CHANNEL(load), .decimals = 4, .is_live = true, .label = "load", .label_decimals = 2,
     .metric = "channel_load_ratio",
     .help = "Its pipeline's work for each second of input; above 1, it falls behind"},
    {"latency_ms", IN_CHANNEL(latency_ms), .decimals = 2, .is_live = true,
     .label = "latency", .unit = "ms", .label_decimals = 1,
     .metric = "channel_latency_seconds", .help = "How far the newest bit trails the newest sample"},
    {"locked", IN_CHANNEL(locked), .is_live = true, .label = "locked",
     .metric = "channel_locked", .help = "Whether the newest bits were decided in lock"},
    {"bits", IN_CHANNEL(bits), .label = "bits", .label_after = "level_dbfs",
     .metric = "channel_decisions_total", .help = "Bits put out"},
    {"locked_bits", IN_CHANNEL(locked_bits), .label = "locked bits", .label_after = "bits",
     .metric = "channel_locked_decisions_total", .help = "Those of them in lock"},
    {"ebn0_db", IN_CHANNEL(ebn0_db), .decimals = 2, .is_live = true,
     .label = "Eb/N0", .unit = "dB", .label_decimals = 1,
     .metric = "channel_ebn0_db", .help = "Eb/N0, in lock"},
    {"frequency_offset_hz", IN_CHANNEL(frequency_offset_hz), .decimals = 1, .is_live = true,
     .label = "carrier offset", .unit = "Hz",
     .metric = "channel_frequency_offset_hertz",
     .help = "The carrier from the centre of the capture, in lock"},
    {"bit_rate_hz", IN_CHANNEL(bit_rate_hz), .decimals = 3, .is_live = true,
     .label = "bit rate", .unit = "bit/s", .label_decimals = 1,
     .metric = "channel_bit_rate_hertz", .help = "The bit rate, in lock"},
    {"mod_index", IN_CHANNEL(mod_index), .decimals = 4, .is_live = true,
     .label = "mod index", .label_decimals = 3,
     .metric = "channel_mod_index", .help = "The modulation index, in lock"},
    {"level_dbfs", IN_CHANNEL(level_dbfs), .decimals = 2, .is_live = true,
     .label = "level", .unit = "dBFS", .label_decimals = 1, .label_after = "window",
     .metric = "channel_level_dbfs", .help = "Signal and noise within the channel filter"},
    {"window", IN_CHANNEL(window_bits), .decimals = 1, .is_live = true,
     .label = "window", .unit = "bits", .label_decimals = 1},
    {"lock_losses", IN_CHANNEL(lock_losses), .label = "lock losses",
     .metric = "channel_lock_losses_total", .help = "How often lock was lost",
     .metric_after = "locked_bits"},
    {"diversity", IN_CHANNEL_IF(diversity, has_diversity), .members = DIVERSITY_FIGURES,
     .label = "diversity"},
    {"notch", IN_CHANNEL_IF(interference, has_notch), .members = NOTCH_FIGURES, .label = "notch"},
    {"blanker", IN_CHANNEL_IF(interference, has_blanker), .members = BLANKER_FIGURES,
     .label = "blanker"},
    {"equalizer", IN_CHANNEL_IF(equalizer, has_equalizer), .members = EQUALIZER_FIGURES,
     .label = "equalizer"},
    {"frame_sync", IN_CHANNEL_IF(frames, has_frames), .members = FRAME_FIGURES,
     .label = "frame sync"},
    {"bert", IN_CHANNEL_IF(bert, has_bert), .members = BERT_FIGURES, .label = "error tester"},
    {"outputs", .derive = channel_outputs, .members = OUTPUT_FIGURES, .label = "output",
     .metric_label = "output"},
    {0},
};
// clang-format on
