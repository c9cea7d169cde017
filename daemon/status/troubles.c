#include "daemon/status/troubles.h"

static void add(struct troubles *troubles, const json_t *channel, const char *kind,
                const json_t *text)
{
    if (json_is_string(text) && troubles->count++ < KEPT_TROUBLES)
        troubles->first[troubles->count - 1] = (struct trouble){channel, kind, text};
}

static void add_if_failing(struct troubles *troubles, const json_t *channel, const char *kind,
                           const json_t *output)
{
    if (json_is_true(json_object_get(output, "failing")))
        add(troubles, channel, kind, json_object_get(output, "last_error"));
}

struct troubles troubles_in(const json_t *status)
{
    struct troubles troubles = {0};
    add_if_failing(&troubles, NULL, "the input's recording is failing",
                   json_object_get(json_object_get(status, "input"), "recording"));
    const json_t *channels = json_object_get(status, "channels");
    for (size_t index = 0; index < json_array_size(channels); index++) {
        const json_t *channel = json_array_get(channels, index);
        const json_t *name = json_object_get(channel, "name");
        const json_t *outputs = json_object_get(channel, "outputs");
        for (size_t position = 0; position < json_array_size(outputs); position++)
            add_if_failing(&troubles, name, "an output is failing",
                           json_array_get(outputs, position));
        add(&troubles, name, "the CPU has taken over",
            json_object_get(json_object_get(channel, "fallback"), "cause"));
    }
    add(&troubles, NULL, "reload",
        json_object_get(json_object_get(status, "reloads"), "last_error"));
    const json_t *hints = json_object_get(status, "hints");
    for (size_t index = 0; index < json_array_size(hints); index++) {
        const json_t *hint = json_array_get(hints, index);
        add(&troubles, json_object_get(hint, "channel"), "hint", json_object_get(hint, "text"));
    }
    return troubles;
}
