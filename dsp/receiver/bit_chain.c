// Joins the stages of dsp/pcm/ into the chain that bit_chain.h shows.
#include "dsp/receiver/bit_chain.h"

#include <math.h>

// Long enough to show 1e-6 on a usual link, and short enough to follow a hand on an attenuator.
static const double RECENT_ERRORS_S = 2;
static const double FEWEST_RECENT_BITS = 2000; // so that a slow link's rate can still show 1e-3

static void distribute_data(void *context, const struct soft_bits *data)
{
    struct bit_chain *chain = context;
    if (chain->has_bert)
        bert_take(&chain->bert, data);
    if (chain->has_frames)
        frame_sync_take(&chain->frame_sync, data);
    bit_sink_take(&chain->data, data);
}

// The stages are joined from last to first, since each needs the sink that follows it. A stage that
// holds bits back also needs a line in bit_chain_flush.
static struct bit_sink join_stages(struct bit_chain *chain,
                                   const struct bit_chain_settings *settings,
                                   const struct pcm_kernels *kernels)
{
    struct bit_sink next = {.take = distribute_data, .context = chain};

    chain->line_decoder =
        (struct line_decoder){.coder = line_coder_start(settings->code, settings->inverts_data),
                              .kernels = kernels,
                              .sink = next,
                              .makes_soft_data = settings->needs_soft_data};
    next = (struct bit_sink){.take = line_decoder_take, .context = &chain->line_decoder};

    if (code_rule_of(settings->code).is_biphase && !settings->halves_are_paired) {
        chain->biphase.sink = next;
        next = (struct bit_sink){.take = biphase_take, .context = &chain->biphase};
    }
    return next;
}

bool bit_chain_open(struct bit_chain *chain, const struct bit_chain_settings *settings,
                    struct bit_sink data, struct frame_sink frames, struct error *error)
{
    const struct pcm_kernels *kernels = pcm_kernels_for(settings->simd);
    chain->input = join_stages(chain, settings, kernels);
    chain->data = data;
    chain->has_bert = settings->has_bert;
    chain->has_frames = settings->frames.sync_bits > 0;
    if (chain->has_bert)
        bert_init(&chain->bert, settings->bert_pattern, settings->code,
                  fmax(RECENT_ERRORS_S * settings->bit_rate_hz, FEWEST_RECENT_BITS));
    return !chain->has_frames ||
           frame_sync_open(&chain->frame_sync, settings->frames, settings->tolerances, &chain->gaps,
                           kernels, frames, error);
}

void bit_chain_close(struct bit_chain *chain)
{
    frame_sync_close(&chain->frame_sync);
}

void bit_chain_flush(struct bit_chain *chain)
{
    biphase_flush(&chain->biphase);
}

void bit_chain_finish(struct bit_chain *chain)
{
    bit_chain_flush(chain);
    if (chain->has_bert)
        bert_finish(&chain->bert);
    if (chain->has_frames)
        frame_sync_finish(&chain->frame_sync);
}
