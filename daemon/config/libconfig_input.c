// A small lexer for libconfig's syntax, which copies the text and quotes each bare value.
#include "daemon/config/libconfig_input.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/text.h"

// What a web page or a word processor gives for a space, when its text is pasted.
#define NO_BREAK_SPACE "\xc2\xa0"
// What a bare value is made of, such as -2.5e+6, 0xFE6B or nrz-l.
#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._"

struct rewriter {
    const char *from;
    char *to;
    unsigned line;
    bool expects_value; // the last token was = or :
};

static void copy(struct rewriter *rewriter, size_t length)
{
    for (; length > 0; length--) {
        char letter = *rewriter->from++;
        if (letter == '\r')
            letter = *rewriter->from == '\n' ? ' ' : '\n';
        rewriter->line += letter == '\n';
        *rewriter->to++ = letter;
    }
}

// These two give the length of what starts at `text`, or 0 if there is none or it does not end.

static size_t comment_length(const char *text)
{
    if (text[0] == '#' || strncmp(text, "//", 2) == 0)
        return strcspn(text, "\r\n");
    const char *end = strncmp(text, "/*", 2) == 0 ? strstr(text + 2, "*/") : NULL;
    return end ? (size_t)(end - text) + 2 : 0;
}

static size_t string_length(const char *text)
{
    for (size_t at = 1; text[at] && text[at] != '\n'; at++) {
        if (text[at] == '"')
            return at + 1;
        at += text[at] == '\\' && text[at + 1];
    }
    return 0;
}

static void quote_word(struct rewriter *rewriter, size_t length)
{
    const bool is_number = !isalpha((unsigned char)*rewriter->from);
    *rewriter->to++ = '"';
    copy(rewriter, length);
    while (is_number && rewriter->to[-1] == 'L') // libconfig's mark of a 64-bit integer
        rewriter->to--;
    *rewriter->to++ = '"';
}

// Returns what is wrong with the next token, or NULL.
static const char *rewrite_token(struct rewriter *rewriter)
{
    const char *text = rewriter->from;
    const size_t blank = isspace((unsigned char)*text) ? 1 : comment_length(text);
    if (blank > 0) {
        copy(rewriter, blank);
        return NULL;
    }
    if (text_skip_prefix(&rewriter->from, NO_BREAK_SPACE)) {
        *rewriter->to++ = ' ';
        return NULL;
    }
    if (strncmp(text, "/*", 2) == 0)
        return "this comment is never closed; expected */";
    if (*text == '"' && string_length(text) == 0)
        return "this text is not closed on its line; expected \"";
    if (*text == '@')
        return "@include is not supported; expected all settings in one file";

    if (rewriter->expects_value && strspn(text, WORD_LETTERS) > 0)
        quote_word(rewriter, strspn(text, WORD_LETTERS));
    else
        copy(rewriter, *text == '"' ? string_length(text) : 1);
    rewriter->expects_value = *text == '=' || *text == ':';
    return NULL;
}

char *libconfig_input_prepare(const char *text, size_t length, const char *path,
                              struct error *error)
{
    if (strlen(text) != length) {
        error_set(error, "%s: is binary or UTF-16; expected UTF-8 text", path);
        return NULL;
    }
    char *prepared = calloc(2 * length + sizeof "\n", 1); // at worst, =1 grows to ="1"
    if (!prepared) {
        error_set(error, "%s: out of memory", path);
        return NULL;
    }

    struct rewriter rewriter = {.from = text, .to = prepared, .line = 1};
    text_skip_prefix(&rewriter.from, BYTE_ORDER_MARK);
    while (*rewriter.from) {
        const char *fault = rewrite_token(&rewriter);
        if (fault) {
            error_set(error, "%s:%u: %s", path, rewriter.line, fault);
            free(prepared);
            return NULL;
        }
    }
    memcpy(rewriter.to, "\n", sizeof "\n"); // libconfig wants even the last comment ended
    return prepared;
}
