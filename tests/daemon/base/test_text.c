// Making a user's bytes safe to show.
#include "tests/support/check.h"

#include <string.h>

#include "daemon/base/field.h"
#include "daemon/base/text.h"

static void assert_shown_as(const char *bytes, const char *in_json, const char *on_terminal)
{
    assert_string_equal(text_sanitize(bytes, TEXT_FOR_JSON).text, in_json);
    assert_string_equal(text_sanitize(bytes, TEXT_FOR_TERMINAL).text, on_terminal);
}

static void printable_text_is_unchanged(void **state)
{
    (void)state;
    const char *text = "a \"b\" \\ <i> é € 📡";
    assert_shown_as(text, text, text);
    assert_shown_as("", "", "");
}

static void controls_are_escaped_only_for_a_terminal(void **state)
{
    (void)state;
    const char *text = "\n\033[2J\x7f\xc2\x9b";
    assert_shown_as(text, text, "\\x0a\\x1b[2J\\x7f\\x9b");
}

static void only_the_bytes_that_are_not_utf8_are_replaced(void **state)
{
    (void)state;
    assert_shown_as("é\xffé", "é?é", "é\\xffé");
    assert_shown_as("\x9b", "?", "\\x9b");                               // a lone continuation
    assert_shown_as("\xe2\x82", "??", "\\xe2\\x82");                     // cut short
    assert_shown_as("\xe2\n", "?\n", "\\xe2\\x0a");                      // cut short by a control
    assert_shown_as("\xc0\x8a", "??", "\\xc0\\x8a");                     // an overlong line feed
    assert_shown_as("\xed\xa0\x80", "???", "\\xed\\xa0\\x80");           // a surrogate
    assert_shown_as("\xf4\x90\x80\x80", "????", "\\xf4\\x90\\x80\\x80"); // beyond U+10FFFF
}

static void long_text_is_cut_and_stays_valid(void **state)
{
    (void)state;
    char bytes[2 * MAX_SHOWN_TEXT_BYTES] = "";
    memset(bytes, '\033', sizeof bytes - 1);
    assert_int_equal(strlen(text_sanitize(bytes, TEXT_FOR_TERMINAL).text),
                     MAX_SHOWN_TEXT_BYTES * ESCAPE_BYTES);
    memcpy(&bytes[MAX_SHOWN_TEXT_BYTES - 1], "é", sizeof "é");
    assert_int_equal(strlen(text_sanitize(bytes, TEXT_FOR_JSON).text), MAX_SHOWN_TEXT_BYTES - 1);
}

// It is valid, and has lost at most one character that would have fitted.
static void assert_cut_between_characters(const char *text, size_t room)
{
    assert_shown_as(text, text, text);
    assert_in_range(strlen(text), room - strlen("📡"), room);
}

static void no_cut_leaves_half_a_character(void **state)
{
    (void)state;
    for (size_t shift = 0; shift < strlen("📡"); shift++) {
        char text[2 * MAX_SHOWN_TEXT_BYTES];
        char *end = mempcpy(text, "abc", shift);
        while (end < text + MAX_SHOWN_TEXT_BYTES + 1)
            end = stpcpy(end, "📡");

        struct phrase phrase = phrase_format("%s", text);
        assert_cut_between_characters(phrase.text, sizeof phrase.text - 1);
        phrase_append(&phrase, "%s", text);
        assert_cut_between_characters(phrase.text, sizeof phrase.text - 1);
        assert_cut_between_characters(text_sanitize(text, TEXT_FOR_TERMINAL).text,
                                      MAX_SHOWN_TEXT_BYTES);
        struct error error;
        error_set(&error, "%s", text);
        assert_cut_between_characters(error.text, sizeof error.text - 1);
        assert_false(
            field_parse(&(struct field){.type = FIELD_SWITCH}, text, &(bool){false}, &error));
        assert_shown_as(error.text, error.text, error.text);
    }
}

static void text_that_just_fits_is_whole(void **state)
{
    (void)state;
    const int padding = sizeof(struct phrase) - sizeof "é";
    assert_string_equal(&phrase_format("%*sé", padding, "").text[padding], "é");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_text_is_unchanged),
        cmocka_unit_test(controls_are_escaped_only_for_a_terminal),
        cmocka_unit_test(only_the_bytes_that_are_not_utf8_are_replaced),
        cmocka_unit_test(long_text_is_cut_and_stays_valid),
        cmocka_unit_test(no_cut_leaves_half_a_character),
        cmocka_unit_test(text_that_just_fits_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
