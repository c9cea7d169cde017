// An outlet that sends each message as a UDP datagram.
#pragma once

#include "daemon/sink/sink.h"

enum {
    UDP_MESSAGE_BYTES = 1440 // with IPv6 and a transfer header, within one Ethernet frame
};

// A host's name is looked up now, and never again.
struct sink *udp_sender_open(struct sink_request settings, struct error *error);
