// What the parts of settings_finish share.
#pragma once

#include "daemon/config/settings.h"

#define REFUSE(scope, key, error, ...)                                                             \
    origin_refuse((scope)->mentions[key].origin, settings_path(scope, KEYS[key].name).text, error, \
                  __VA_ARGS__)

bool finish_pcm(struct channel_config *channel, struct error *error);

// Channels cannot share an output, and one that was set at the top would go unused in silence.
bool check_top_output(const struct settings *settings, struct error *error);
bool finish_outputs(struct channel_config *channel, enum settings_purpose purpose,
                    struct error *error);

// Does for every other socket what settings_finish_input does for that one, and checks that no two
// sockets or recordings collide.
bool finish_destinations(struct settings *settings, struct error *error);
