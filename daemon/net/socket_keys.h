// The CURVE keys that protect a ZeroMQ socket, and their files, which are ZeroMQ's certificates.
#pragma once

#include <stdint.h>

#include "daemon/base/field.h"

#define PUBLIC_KEY_NAME "public-key"
#define SECRET_KEY_NAME "secret-key"

enum {
    KEY_BYTES = 32,
    KEY_LETTERS = 40, // in Z85
    MAX_PEER_KEYS = 64,
};

struct key_list {
    size_t count;
    uint8_t keys[MAX_PEER_KEYS][KEY_BYTES];
};

// Zeroed for a socket without protection.
struct socket_keys {
    struct path secret_file, peers_file;
    uint8_t secret[KEY_BYTES];
    struct key_list peers; // the clients that a bound socket lets in, or the one server
};

static inline bool socket_keys_are_set(const struct socket_keys *keys)
{
    return keys->peers.count > 0;
}

// Reads the two files, unless neither is named. If that fails, `is_about_peers` says which to
// blame.
bool socket_keys_read(struct socket_keys *keys, enum attachment attachment, bool *is_about_peers,
                      struct error *error);

// Gathers the keys on lines of the form `name = "KEY"`. A public key may also stand alone.
bool key_list_parse(struct key_list *list, const char *text, const char *name, struct error *error);

bool key_list_has(const struct key_list *list, const uint8_t key[KEY_BYTES]);

// Flags for a tool's socket, whose keys are at `member` in `type`.
#define SOCKET_KEY_FLAG_FIELDS(type, member)                                                       \
    {"secret-key", offsetof(type, member) + offsetof(struct socket_keys, secret_file), FIELD_PATH, \
     .placeholder = "FILE", .help = "protect the socket with this key from 'pcmfm keygen'"},       \
    {                                                                                              \
        "peer-keys", offsetof(type, member) + offsetof(struct socket_keys, peers_file),            \
            FIELD_PATH, .placeholder = "FILE", .help = "the other end's public key"                \
    }

// socket_keys_read, with an error that names the flag.
bool socket_keys_read_flags(struct socket_keys *keys, enum attachment attachment,
                            struct error *error);
