// Making a user's bytes safe to show.
#include "tests/support/check.h"

#include <string.h>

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
    assert_string_equal(&text_sanitize(bytes, TEXT_FOR_JSON).text[MAX_SHOWN_TEXT_BYTES - 1], "?");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_text_is_unchanged),
        cmocka_unit_test(controls_are_escaped_only_for_a_terminal),
        cmocka_unit_test(only_the_bytes_that_are_not_utf8_are_replaced),
        cmocka_unit_test(long_text_is_cut_and_stays_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
