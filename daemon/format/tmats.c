// Writes the setup record in the Telemetry Attributes Transfer Standard (TMATS, IRIG 106 chapter
// 9): the general (G), recorder (R) and PCM format (P) groups. The only text from the user is the
// channel's name, whose letters need no escaping.
#include "daemon/format/tmats.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/text.h"
#include "daemon/format/ch10.h"

// Appends one attribute, or nothing if it does not fit whole.
__attribute__((format(printf, 2, 3))) static void add(char *text, const char *format, ...)
{
    struct phrase attribute;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(attribute.text, sizeof attribute.text, format, arguments);
    va_end(arguments);
    const size_t used = strlen(text);
    if (snprintf(text + used, MAX_TMATS_BYTES - used, "%s;\r\n", attribute.text) >=
        (int)(MAX_TMATS_BYTES - used))
        text[used] = '\0';
}

static void add_recorder(char *text, const char *name)
{
    add(text, "G\\PN:%s", name);
    add(text, "G\\106:07");
    add(text, "G\\DSI\\N:1");
    add(text, "G\\DSI-1:PCMFM");
    add(text, "G\\DST-1:OTH");
    add(text, "R-1\\ID:PCMFM");
    add(text, "R-1\\RID:PCMFM");
    add(text, "R-1\\N:2");

    add(text, "R-1\\TK1-1:%d", CH10_TIME_CHANNEL);
    add(text, "R-1\\DSI-1:TIME");
    add(text, "R-1\\CHE-1:T");
    add(text, "R-1\\CDT-1:TIMEIN");
    add(text, "R-1\\TTF-1:1");
    add(text, "R-1\\TFMT-1:I");
    add(text, "R-1\\TSRC-1:I");

    add(text, "R-1\\TK1-2:%d", CH10_PCM_CHANNEL);
    add(text, "R-1\\DSI-2:PCM");
    add(text, "R-1\\CHE-2:T");
    add(text, "R-1\\CDT-2:PCMIN");
    add(text, "R-1\\CDLN-2:%s", name);
    add(text, "R-1\\PDTF-2:1");
    add(text, "R-1\\PDP-2:TM");
}

// The pattern counts as one word. Bits that are left over after the whole words make a short one.
static void add_frames(char *text, struct frame_format frames, size_t word_bits)
{
    char pattern[MAX_SYNC_BITS + 1] = "";
    for (size_t index = 0; index < frames.sync_bits; index++)
        pattern[index] = frames.sync_pattern >> (frames.sync_bits - 1 - index) & 1 ? '1' : '0';
    const size_t data_bits = frames.frame_bits - frames.sync_bits;
    const size_t data_words = (data_bits + word_bits - 1) / word_bits;

    add(text, "P-1\\MF\\N:1");
    add(text, "P-1\\MF1:%zu", data_words + 1);
    add(text, "P-1\\MF2:%zu", frames.frame_bits);
    add(text, "P-1\\MF3:FPT");
    add(text, "P-1\\MF4:%zu", frames.sync_bits);
    add(text, "P-1\\MF5:%s", pattern);
    if (data_bits % word_bits != 0) {
        add(text, "P-1\\MFW1-1:%zu", data_words);
        add(text, "P-1\\MFW2-1:%zu", data_bits % word_bits);
    }
}

size_t tmats_write(char text[MAX_TMATS_BYTES], const struct encoder_settings *settings)
{
    text[0] = '\0';
    add_recorder(text, settings->channel);
    add(text, "P-1\\DLN:%s", settings->channel);
    add(text, "P-1\\D1:NRZ-L"); // the line code has been undone
    add(text, "P-1\\D2:%.15g", settings->bit_rate_hz);
    add(text, "P-1\\TF:ONE");
    add(text, "P-1\\F1:%d", (int)settings->word_bits);
    add(text, "P-1\\F2:M");
    add(text, "P-1\\F3:NO");
    if (settings->frames.sync_bits > 0)
        add_frames(text, settings->frames, settings->word_bits);
    return strlen(text);
}
