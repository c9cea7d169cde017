// The part of validation that concerns the inputs, and all sockets and recordings together.
#pragma once

#include "daemon/config/settings.h"

// Gives each input what it inherits, and checks that it lacks nothing.
bool complete_inputs(struct settings *settings, enum settings_purpose purpose, struct error *error);

// Finds the inputs that the channel names, and checks that they can be combined. An input of bits
// takes its rate from the channel.
bool connect_inputs(struct settings *settings, struct channel_config *channel, struct error *error);

bool check_inputs_are_taken(const struct settings *settings, struct error *error);

// For the daemon. It also reads the CURVE keys, and checks the inputs' buffers.
bool validate_sockets(struct settings *settings, struct error *error);
