// The bits are decoded under each line code in turn. Each reading is searched for frames and given
// to the BERT, and the reading with the strongest evidence wins; on a tie, the plainest code does.
// The thresholds here were set by trial on simulated links, which `make scan-rates` measures; each
// comment gives the trade-off.
#include "dsp/scan/content.h"

#include "dsp/base/memory.h"
#include "dsp/base/numbers.h"
#include "dsp/pcm/bert.h"

// The other codes are inverses of these.
static const enum line_code NRZ_CODES[] = {CODE_NRZ_L, CODE_NRZ_M, CODE_RNRZ_L};
static const enum line_code BIPHASE_CODES[] = {CODE_BIPHASE_L, CODE_BIPHASE_M};

// The share of the bits that the BERT must compare. It needs some hundreds of bits of each burst to
// find its place.
static const double LEAST_SHARE_COMPARED = 0.5;
static const uint64_t MOST_STRAY_SLIPS = 2; // the fewest frames that are believed make more
// Steady bits stay steady under a code that was not used, so a less plain one must do clearly
// better.
static const double CLEARLY_MORE_COVERAGE = 0.2;

// In fewer noisy frames, errors shorten a sync pattern and shift it, or pick the wrong code.
static const size_t FEWEST_NOISY_FRAMES = 64;

// Errors make this share of biphase's pairs equal: from 2, 6, 9 and 12 dB in a symbol.
static double most_equal_pairs(double ebn0)
{
    return ebn0 < 4 ? 0.33 : ebn0 < 8 ? 0.1 : ebn0 < 16 ? 0.02 : 0.002;
}

static void decode(const struct bit_list *line, enum line_code code, struct bit_list *data)
{
    const struct code_rule rule = code_rule_of(code);
    *data = *line;
    for (size_t index = 0; index < COUNT_OF(rule.taps) && rule.taps[index] > 0; index++)
        for (size_t back = (size_t)rule.taps[index], at = back; at < line->count; at++)
            data->bits[at] ^= line->bits[at - back];
}

static struct bert_status test(const struct bit_list *data, enum pattern_kind kind)
{
    struct bert bert;
    bert_init(&bert, kind, CODE_NRZ_L, BIT_LIST_CAPACITY);
    for (size_t first = 0; first + WORD_BITS <= data->count; first += WORD_BITS) {
        struct soft_bits run = {.count = WORD_BITS};
        for (size_t at = first; at < first + WORD_BITS; at++)
            run.hard = run.hard << 1 | data->bits[at];
        bert_take(&bert, &run);
    }
    bert_finish(&bert);
    return bert_read(&bert);
}

// From least to most telling. A test pattern has stretches that could pass for frames, but one that
// fills frames slips at each sync pattern.
enum evidence {
    OF_NOTHING,
    OF_BROKEN_PATTERN,
    OF_FRAMES,
    OF_UNBROKEN_PATTERN,
    OF_STANDARD_FRAMES,
};

struct reading {
    struct content content;
    enum evidence evidence;
};

static bool explains_more(const struct reading *reading, const struct reading *plainer)
{
    if (reading->evidence != plainer->evidence)
        return reading->evidence > plainer->evidence;
    const struct framing *ours = &reading->content.framing, *theirs = &plainer->content.framing;
    if (reading->evidence == OF_STANDARD_FRAMES)
        return ours->format.sync_bits > theirs->format.sync_bits;
    if (ours->is_standard != theirs->is_standard &&
        ours->format.frame_bits == theirs->format.frame_bits)
        return ours->is_standard;
    // Under a differential code, frames of odd parity come round only in twos on the line.
    const bool is_shorter = ours->format.frame_bits < theirs->format.frame_bits;
    return ours->coverage > theirs->coverage + (is_shorter ? -1 : 1) * CLEARLY_MORE_COVERAGE;
}

static void offer(struct reading *best, struct reading reading)
{
    if (explains_more(&reading, best))
        *best = reading;
}

static void offer_patterns(struct reading *best, const struct bit_list *data, enum line_code code)
{
    for (enum pattern_kind kind = PATTERN_PN9; kind <= PATTERN_PN31; kind++) {
        const struct bert_status status = test(data, kind);
        const struct content content = {code, status.is_inverted, .pattern = kind};
        if ((double)status.total.bits > LEAST_SHARE_COMPARED * (double)data->count)
            offer(best,
                  (struct reading){content, status.slips > MOST_STRAY_SLIPS ? OF_BROKEN_PATTERN
                                                                            : OF_UNBROKEN_PATTERN});
    }
}

// Where the line itself repeats, as constant frames or copies of one packet do, it shows steady
// bits under any code. A randomizer's line never does, and a differential code's does at even
// parity.
static enum evidence evidence_of(const struct framing *framing, enum line_code code,
                                 struct line_traits traits)
{
    const bool is_plain = code == CODE_NRZ_L || code == CODE_BIPHASE_L;
    if (framing->format.sync_bits == 0 || (code == CODE_RNRZ_L && !framing->needs_code))
        return OF_NOTHING;
    if (framing->is_sure)
        return OF_STANDARD_FRAMES;
    if (traits.is_noisy && !framing->is_standard && framing->frames < FEWEST_NOISY_FRAMES)
        return OF_NOTHING;
    return is_plain || framing->needs_code ? OF_FRAMES : OF_NOTHING;
}

static void offer_frames(struct reading *best, struct framing framing, enum line_code code,
                         struct line_traits traits)
{
    const struct reading reading = {{code, framing.is_inverted, framing, PATTERN_RANDOM},
                                    evidence_of(&framing, code, traits)};
    if (reading.evidence != OF_NOTHING)
        offer(best, reading);
}

static void name_inverse(struct content *content)
{
    if (!content->is_inverted || (content->code != CODE_NRZ_M && content->code != CODE_BIPHASE_M))
        return;
    content->code = content->code == CODE_NRZ_M ? CODE_NRZ_S : CODE_BIPHASE_S;
    content->is_inverted = false;
}

bool content_find(const struct bit_list *line, struct line_traits traits, struct content *content,
                  struct error *error)
{
    const enum line_code *codes = traits.is_biphase ? BIPHASE_CODES : NRZ_CODES;
    const size_t count = traits.is_biphase ? COUNT_OF(BIPHASE_CODES) : COUNT_OF(NRZ_CODES);
    struct reading best = {.content.code = codes[0]};
    struct bit_list *data = allocate_aligned(sizeof *data, error);
    bool worked = data != NULL;
    for (size_t index = 0; worked && index < count; index++) {
        decode(line, codes[index], data);
        offer_patterns(&best, data, codes[index]);
        struct framing framing = {0};
        worked = framing_find(data, line, &framing, error);
        offer_frames(&best, framing, codes[index], traits);
    }
    free(data);
    *content = best.content;
    name_inverse(content);
    return worked;
}

// Fill can make NRZ look like biphase, and biphase like NRZ. The sync pattern tells.
bool content_find_pairing(const struct bit_list *symbols, double ebn0, enum pairing *pairing,
                          struct error *error)
{
    const double equal_pairs = symbols_share_of_equal_pairs(symbols);
    const bool looks_biphase = symbols_are_biphase(symbols);
    const bool errors_explain = equal_pairs < most_equal_pairs(ebn0);
    *pairing = looks_biphase ? PAIRING_BIPHASE : errors_explain ? PAIRING_UNSURE : PAIRING_NONE;
    if (*pairing == PAIRING_NONE || symbols_are_varied(symbols, ebn0))
        return true;
    struct content as_nrz;
    if (!content_find(symbols, (struct line_traits){0}, &as_nrz, error))
        return false;
    if (!content_has_frames(&as_nrz))
        *pairing = PAIRING_UNSURE;
    else if (as_nrz.code != CODE_NRZ_L || !as_nrz.framing.could_be_biphase)
        *pairing = PAIRING_NONE;
    else
        *pairing = errors_explain ? PAIRING_BIPHASE : PAIRING_UNSURE;
    return true;
}
