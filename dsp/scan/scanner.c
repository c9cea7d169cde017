// Start reading this folder here. A scan has three steps:
//
// 1. survey.c finds the emissions in a spectrum. It takes the excerpt whole, which shows weak and
//    narrow signals, and then in ever shorter pieces, which show bursts.
// 2. identify.c tries the receiver on each emission that no known signal explains.
// 3. content.c finds the line code, and the frames or the test pattern, of each PCM/FM signal.
//
// The thresholds here were set by trial on simulated links, which `make scan-rates` measures; each
// comment gives the trade-off.
#include "dsp/scan/scanner.h"

#include "dsp/base/memory.h"
#include "dsp/scan/identify.h"

enum {
    PIECE_RATIO = 8,   // of one length to the next; so a burst fills a sixteenth or more of a piece
    MOST_MISSES = 256, // which bounds the time that a crowded band takes
};

// An emission that was tried in vain gets another try when it is this much stronger, as a burst is
// in a shorter piece; or when its width differs by this much.
static const double STRONGER = 2;
static const double OTHER_WIDTH = 3;
// A configuration's nominal rate may be this far from the true one.
static const double RATE_SLACK = 1.005;

// A part of a signal passes for one at half its rate or less.
static const double CLEARLY_FASTER = 1.5;
// A symbol's Eb/N0 of 7 dB, where MSD gets about one in 500 wrong at a low index.
static const double NOISY_EBN0 = 5;

// Transitions in a frame, as a count and as a share of its bits. With fewer, the frame is nearly
// one run, and a clock that makes it one bit longer fits as well.
static const double FEW_EDGES = 40, FEW_EDGES_SHARE = 0.1;

// A signal too wide for the survey is tried as this. It leaves no floor to be seen, so the floor is
// taken to be high.
static const struct emission WHOLE_BAND = {.width_cycles = 0.5, .power = 1, .floor_density = 1};

// An emission that did not turn out to be a signal.
struct miss {
    struct emission emission;
    bool was_seen_whole;
    struct trial_demodulation unproven; // if the receiver locked on it
};

struct scanner {
    struct scanner_settings settings;
    struct survey *survey;
    struct identifier identifier;
    struct findings findings; // of the other emissions, only wide FSK
    size_t miss_count, surveyed_count;
    struct miss misses[MOST_MISSES];
    struct emission surveyed[SURVEY_MAX_EMISSIONS]; // in whole excerpts
};

struct scanner *scanner_create(const struct scanner_settings *settings, struct error *error)
{
    struct scanner *scanner = allocate_aligned(sizeof *scanner, error);
    if (!scanner)
        return NULL;
    scanner->settings = *settings;
    struct identifier *identifier = &scanner->identifier;
    identifier->input = (struct receiver_settings){
        .format = settings->format,
        .swap_iq = settings->swap_iq,
        .sample_rate_hz = settings->sample_rate_hz,
        .resampler = RESAMPLER_FUSED,
        .detection = {DETECTOR_MSD, WINDOW_AUTO},
        .simd = settings->simd,
    };
    identifier->kernels = frontend_kernels_for(settings->simd);
    if ((scanner->survey = survey_create(SIZE_MAX, settings->simd, error)) &&
        (identifier->content_workspace.stack = frame_stack_create(error)) &&
        (identifier->keying_meter = keying_meter_create(BASEBAND_MAX_SAMPLES, &identifier->baseband,
                                                        identifier->kernels, error)))
        return scanner;
    scanner_destroy(scanner);
    return NULL;
}

void scanner_destroy(struct scanner *scanner)
{
    if (!scanner)
        return;
    survey_destroy(scanner->survey);
    free(scanner->identifier.content_workspace.stack);
    free(scanner->identifier.keying_meter);
    free(scanner);
}

static bool was_tried(const struct scanner *scanner, struct miss next)
{
    const struct emission now = next.emission;
    for (size_t index = 0; index < scanner->miss_count; index++) {
        const struct emission then = scanner->misses[index].emission;
        const double wider = fmax(now.width_cycles, then.width_cycles);
        if (cycles_apart(now.centre_cycles, then.centre_cycles) < wider / 2 &&
            wider < OTHER_WIDTH * fmin(now.width_cycles, then.width_cycles) &&
            now.power <= STRONGER * then.power &&
            scanner->misses[index].was_seen_whole >= next.was_seen_whole)
            return true;
    }
    return false;
}

// Fill has a spectrum of lines, and a few of them can pass for a slow signal of their own.
static bool is_part_of_unproven(const struct scanner *scanner,
                                const struct trial_demodulation *measured)
{
    for (size_t index = 0; index < scanner->miss_count; index++) {
        const struct trial_demodulation *whole = &scanner->misses[index].unproven;
        if (whole->result.locked_bits > 0 &&
            trial_symbol_cycles(whole) > CLEARLY_FASTER * trial_symbol_cycles(measured) &&
            trial_covers(whole, trial_carrier_cycles(measured)))
            return true;
    }
    return false;
}

// Wrong decisions bias the receiver's estimate of a biphase index downwards, by a tenth at h = 0.5
// and 3 dB in a symbol. The correction is a fit to simulated links of h = 0.35 to 1, from 2.5 to 7
// dB, and `make constants` repeats it.
double unbiased_biphase_index(double measured_index, double symbol_ebn0)
{
    return measured_index * (1 + 0.9 * exp(-5.3 * measured_index * measured_index * symbol_ebn0));
}

// The figures and the bits come from the whole excerpt, which may hold more bursts and frames.
static void describe(struct scanner *scanner, struct excerpt excerpt,
                     struct trial_demodulation trial)
{
    struct identifier *identifier = &scanner->identifier;
    const struct bit_list *line = &identifier->line;
    struct found_signal signal = {.trial = trial};
    identifier_demodulate(identifier, &signal.trial, excerpt);
    const double ebn0 = signal.trial.result.ebn0;
    const enum pairing pairing = content_find_pairing(&identifier->content_workspace, line, ebn0);
    const struct line_traits traits = {pairing != PAIRING_NONE, ebn0 < NOISY_EBN0};
    signal.trial.pairs_halves = signal.trial.settings.has_carrier_line = traits.is_biphase;
    if (traits.is_biphase)
        identifier_demodulate(identifier, &signal.trial, excerpt);
    const double bit_rate_hz = signal.trial.result.bit_rate_hz;
    if (bit_rate_hz * RATE_SLACK < scanner->settings.least_bit_rate_hz ||
        bit_rate_hz > RATE_SLACK * scanner->settings.most_bit_rate_hz)
        return;
    signal.content = content_find(&identifier->content_workspace, line, traits);
    if (pairing == PAIRING_UNSURE && !content_is_sure(&signal.content))
        return;
    const double index = signal.trial.result.mod_index;
    signal.mod_index = traits.is_biphase ? unbiased_biphase_index(index, ebn0) : index;
    const double edges = symbols_share_of_edges(line);
    signal.has_few_edges = !traits.is_biphase && content_has_frames(&signal.content) &&
                           edges < FEW_EDGES_SHARE &&
                           edges * (double)signal.content.framing.format.frame_bits < FEW_EDGES;
    signal.lowest_hz = signal.highest_hz = signal.trial.result.frequency_offset_hz;
    findings_add_signal(&scanner->findings, &signal);
}

// A signal with the rate and index of a known one is that one after a drift, unless the known one
// is still there beside it. If it is a drift, this widens the known one's range of frequencies.
static bool take_as_drift(struct scanner *scanner, struct excerpt piece,
                          const struct trial_demodulation *trial)
{
    struct found_signal *like = findings_like(&scanner->findings, trial);
    if (!like)
        return false;
    struct trial_demodulation beside = found_signal_near(like, trial_carrier_cycles(trial));
    identifier_demodulate(&scanner->identifier, &beside, piece);
    if (2 * beside.result.locked_bits > trial->result.locked_bits &&
        !trial_covers(trial, trial_carrier_cycles(&beside)))
        return false;
    like->lowest_hz = fmin(like->lowest_hz, trial->result.frequency_offset_hz);
    like->highest_hz = fmax(like->highest_hz, trial->result.frequency_offset_hz);
    return true;
}

// Wide FSK shows as several emissions. This joins them, with the power of all that lie in its main
// lobes.
static struct other_emission as_one_emission(const struct candidate *candidate,
                                             struct keying keying)
{
    struct emission whole = {.centre_cycles = keying.tones.middle_cycles,
                             .width_cycles = keying.tones.spacing_cycles + keying.symbol_cycles};
    for (size_t index = 0; index < candidate->neighbour_count; index++)
        if (cycles_apart(candidate->neighbours[index].centre_cycles, whole.centre_cycles) <
            whole.width_cycles / 2)
            whole.power += candidate->neighbours[index].power;
    whole.power = fmax(whole.power, candidate->emission.power);
    return (struct other_emission){whole, keying};
}

static void try_emission(struct scanner *scanner, struct excerpt excerpt,
                         const struct candidate *candidate)
{
    const struct emission emission = candidate->emission;
    struct miss miss = {emission, .was_seen_whole =
                                      candidate->excerpt.count <= identify_reach_samples(emission)};
    if (emission.is_tone || scanner->miss_count == MOST_MISSES ||
        findings_explain(&scanner->findings, emission) || was_tried(scanner, miss))
        return;
    const struct identity identity = identify(&scanner->identifier, candidate);
    const struct trial_demodulation *measured = &identity.trial;
    if (identity.outcome != IDENTITY_PCM_FM && keying_is_too_wide(identity.keying))
        findings_add_other(&scanner->findings, as_one_emission(candidate, identity.keying));
    if (identity.outcome == IDENTITY_UNPROVEN)
        miss.unproven = *measured;
    if (identity.outcome == IDENTITY_PCM_FM && !findings_include(&scanner->findings, measured) &&
        !is_part_of_unproven(scanner, measured) &&
        !take_as_drift(scanner, candidate->excerpt, measured))
        describe(scanner, excerpt, *measured);
    if (!findings_explain(&scanner->findings, emission))
        scanner->misses[scanner->miss_count++] = miss;
}

static void scan_piece(struct scanner *scanner, struct excerpt excerpt, struct excerpt piece)
{
    struct emission emissions[SURVEY_MAX_EMISSIONS];
    const size_t count = survey_find(scanner->survey, piece, emissions);
    for (size_t index = 0; index < count; index++) {
        try_emission(scanner, excerpt,
                     &(struct candidate){piece, emissions[index], emissions, count});
        if (piece.count == excerpt.count && scanner->surveyed_count < SURVEY_MAX_EMISSIONS)
            scanner->surveyed[scanner->surveyed_count++] = emissions[index];
    }
}

bool scanner_take(struct scanner *scanner, const void *samples, size_t count, struct error *error)
{
    const struct excerpt excerpt = {samples, count, scanner->settings.format,
                                    scanner->settings.swap_iq};
    for (size_t length = count; length >= SURVEY_FEWEST_SAMPLES; length /= PIECE_RATIO)
        for (size_t first = 0; first + length <= count; first += length)
            scan_piece(scanner, excerpt, excerpt_part(excerpt, first, length));
    if (scanner->findings.signal_count == 0)
        try_emission(scanner, excerpt, &(struct candidate){excerpt, .emission = WHOLE_BAND});
    return !scanner->identifier.has_failed ||
           error_set(error, "%s", scanner->identifier.error.text);
}

struct findings scanner_findings(const struct scanner *scanner)
{
    struct findings findings = scanner->findings;
    for (size_t index = 0; index < scanner->surveyed_count; index++)
        findings_add_other(&findings,
                           (struct other_emission){.emission = scanner->surveyed[index]});
    return findings;
}
