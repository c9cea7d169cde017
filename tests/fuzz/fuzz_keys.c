// A file of CURVE keys.
#include "tests/fuzz/fuzz.h"

#include "daemon/net/socket_keys.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    char *text = text_of(bytes, count);
    struct key_list list;
    struct error error;
    if (key_list_parse(&list, text, PUBLIC_KEY_NAME, &error))
        REQUIRE(list.count <= count / KEY_LETTERS && key_list_has(&list, list.keys[0]));
    if (key_list_parse(&list, text, SECRET_KEY_NAME, &error))
        REQUIRE(strstr(text, SECRET_KEY_NAME));
    free(text);
    return 0;
}
