// A configuration. What is accepted must print as one that is accepted too, and means the same.
#include "tests/fuzz/fuzz.h"

#include "daemon/config/compare.h"

// As for a file, so that no key is read from a path that the fuzzer has made up.
static bool load(struct settings *settings, const void *bytes, size_t count)
{
    const struct memory_file file = memory_file_of(bytes, count);
    struct error error;
    settings_init(settings);
    const bool is_accepted = settings_read_file(settings, file.path.text, &error) &&
                             settings_validate(settings, SETTINGS_FOR_TOOL, &error);
    close(file.fd);
    return is_accepted;
}

static void require_round_trip(const struct settings *settings, struct settings *again)
{
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    settings_print(settings, file);
    fclose(file);
    REQUIRE(load(again, text, length));
    free(text);
    REQUIRE(again->input_count == settings->input_count);
    for (size_t index = 0; index < settings->input_count; index++) {
        const struct input_config *input = &settings->inputs[index].config;
        const struct input_config *same = &again->inputs[index].config;
        REQUIRE(inputs_read_alike(input, same) && inputs_record_alike(input, same));
    }
    for (size_t index = 0; index < settings->channel_count; index++) {
        const struct channel_config *channel = &settings->channels[index];
        const struct channel_config *same = settings_find_same_channel(again, settings, channel);
        REQUIRE(same && outputs_match(channel->outputs, same->outputs));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    static struct settings settings, again;
    if (load(&settings, bytes, count) && settings.input.endpoint.transport != TRANSPORT_NONE)
        require_round_trip(&settings, &again);
    return 0;
}
