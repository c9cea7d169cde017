// The receiver's lock is made to hold on to a signal that it has been told is there. It also takes
// one lobe of a signal, or PSK, for PCM/FM; but then it leaves some of the emission unexplained.
#include "dsp/scan/verdict.h"

#include "dsp/scan/symbol_habits.h"

// Of a symbol: 2 dB. Below it, the receiver finds about as much order in any emission.
static const double LEAST_EBN0 = 1.6;
// The receiver may hear this much more noise than the floor holds, for the error in both figures...
static const double NOISE_TOLERANCE = 1.2;
// ...and this share of the signal on top, for a transmitter that departs from the model.
static const double MOST_DISTORTION = 0.1;
// Less than 2 dB may be the figures' error, and less than this share causes no wrong bits.
static const double CLEARLY_MORE_NOISE = 1.6, LEAST_HARMFUL_DISTORTION = 0.02;
// BPSK passes for h = 0.5 with one tone on its own carrier, and so a quarter of a symbol rate off.
static const double HIGHEST_INDEX_OF_BPSK = 0.6;
static const double MOST_OFF_CENTRE = 0.15;
static const double MOST_IMBALANCE = 0.05;
// Biphase that is too weak for lock has lines a bit rate either side, which pass for the tones of
// h = 2 at that rate, up to 4 dB.
static const double INDEX_OF_BIPHASE_LINES = 2, NEAR_THAT_INDEX = 0.08;
static const double MOST_EBN0_OF_BIPHASE_LINES = 2.5;

// The noise that the receiver hears beyond the floor's, as a share of a symbol's energy.
static double distortion_of(const struct audition *audition, struct emission emission,
                            double noise_tolerance)
{
    const double floor_share =
        emission.floor_density * audition_symbol_cycles(audition) / emission.power;
    return 1 / audition->hearing.ebn0 - noise_tolerance * floor_share;
}

bool verdict_is_distorted(const struct audition *audition, struct emission emission)
{
    return distortion_of(audition, emission, CLEARLY_MORE_NOISE) > LEAST_HARMFUL_DISTORTION;
}

// Unbalanced data is off centre by rights, and of biphase the emission may be one sideband.
static bool is_off_centre(const struct audition *audition, const struct bit_list *symbols,
                          struct emission emission)
{
    return audition->hearing.mod_index < HIGHEST_INDEX_OF_BPSK &&
           cycles_apart(audition_carrier_cycles(audition), emission.centre_cycles) >
               MOST_OFF_CENTRE * audition_symbol_cycles(audition) &&
           fabs(symbols_share_of_ones(symbols) - 0.5) < MOST_IMBALANCE &&
           !symbols_are_biphase(symbols);
}

static bool may_be_biphase_lines(const struct hearing *heard)
{
    return fabs(heard->mod_index - INDEX_OF_BIPHASE_LINES) < NEAR_THAT_INDEX &&
           heard->ebn0 < MOST_EBN0_OF_BIPHASE_LINES;
}

bool verdict_is_pcm_fm(const struct audition *audition, const struct bit_list *symbols,
                       struct emission emission)
{
    return audition->hearing.ebn0 > LEAST_EBN0 && !may_be_biphase_lines(&audition->hearing) &&

           distortion_of(audition, emission, NOISE_TOLERANCE) < MOST_DISTORTION &&
           !is_off_centre(audition, symbols, emission);
}
