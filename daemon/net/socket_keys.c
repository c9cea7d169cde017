// Reads key files. They are ZeroMQ certificates (ZPL, ZeroMQ RFC 4), whose keys are written in Z85
// (RFC 32). Several files may be joined into one list of peers.
#include "daemon/net/socket_keys.h"

#include <stdlib.h>
#include <string.h>
#include <zmq.h>

#include "daemon/base/text.h"

#define BLANKS " \t"
#define QUOTES "\"'"

// Z85 has no blank and no quote, so those end a key.
static bool decode(const char *text, uint8_t key[KEY_BYTES])
{
    text += strspn(text, BLANKS QUOTES);
    if (strcspn(text, BLANKS QUOTES "\r\n") != KEY_LETTERS)
        return false;
    const struct phrase letters = phrase_format("%.*s", KEY_LETTERS, text);
    for (size_t at = 0; at < KEY_LETTERS; at++)
        if (text[at] < '!' || text[at] > '}') // ZeroMQ would look these up beyond its table
            return false;
    return zmq_z85_decode(key, letters.text) != NULL;
}

// A certificate's other lines are comments, the names of sections, and `other = "value"`. A lone
// word of half a key's length or more is taken for a damaged key, not for a section.
static bool is_other_line(const char *line)
{
    const size_t word = strcspn(line, BLANKS "=\r\n");
    const char after = line[word + strspn(line + word, BLANKS)];
    return *line == '#' || after == '=' || (word < KEY_LETTERS / 2 && strchr("\r\n", after));
}

static bool parse_line(struct key_list *list, const char *line, const char *name,
                       struct error *error)
{
    line += strspn(line, BLANKS);
    const bool is_named = text_skip_prefix(&line, name);
    if (is_named) {
        line += strspn(line, BLANKS);
        text_skip_prefix(&line, "=");
    }
    uint8_t key[KEY_BYTES];
    if (!decode(line, key))
        return (!is_named && is_other_line(line)) ||
               error_set(error, "expected %s = \"%d letters of Z85\"", name, KEY_LETTERS);
    if ((!is_named && strcmp(name, PUBLIC_KEY_NAME) != 0) || key_list_has(list, key))
        return true;
    if (list->count == MAX_PEER_KEYS)
        return error_set(error, "there are too many keys; expected at most %d", MAX_PEER_KEYS);
    memcpy(list->keys[list->count++], key, KEY_BYTES);
    return true;
}

bool key_list_parse(struct key_list *list, const char *text, const char *name, struct error *error)
{
    *list = (struct key_list){0};
    for (unsigned line = 1; *text; line++) {
        struct error cause;
        text_skip_prefix(&text, BYTE_ORDER_MARK); // on any line, since files are joined
        if (!parse_line(list, text, name, &cause))
            return error_set(error, "line %u: %s", line, cause.text);
        text += strcspn(text, "\r\n");
        text_skip_prefix(&text, "\r");
        text_skip_prefix(&text, "\n");
    }
    return list->count > 0 ||
           error_set(error, "holds no %s; expected a file from 'pcmfm keygen'", name);
}

bool key_list_has(const struct key_list *list, const uint8_t key[KEY_BYTES])
{
    for (size_t index = 0; index < list->count; index++)
        if (memcmp(list->keys[index], key, KEY_BYTES) == 0)
            return true;
    return false;
}

static bool read_list(struct key_list *list, const char *path, const char *name, bool takes_one,
                      struct error *error)
{
    if (path[0] == '\0')
        return error_set(error, "is missing; a protected socket needs both its own secret key and "
                                "its peers' public keys");
    size_t length;
    struct error cause;
    char *text = text_file_read(path, "key file", &length, error);
    const bool is_read = text && (key_list_parse(list, text, name, &cause) ||
                                  error_set(error, "%s: %s", path, cause.text));
    free(text);
    return is_read && (!takes_one || list->count == 1 ||
                       error_set(error, "%s: holds %zu keys; expected one%s", path, list->count,
                                 strcmp(name, PUBLIC_KEY_NAME) == 0 ? ", the server's" : ""));
}

bool socket_keys_read(struct socket_keys *keys, enum attachment attachment, bool *is_about_peers,
                      struct error *error)
{
    if (keys->secret_file.text[0] == '\0' && keys->peers_file.text[0] == '\0')
        return true;
    struct key_list own = {0};
    *is_about_peers = read_list(&own, keys->secret_file.text, SECRET_KEY_NAME, true, error);
    memcpy(keys->secret, own.keys[0], KEY_BYTES);
    return *is_about_peers && read_list(&keys->peers, keys->peers_file.text, PUBLIC_KEY_NAME,
                                        attachment == ATTACH_CONNECT, error);
}

bool socket_keys_read_flags(struct socket_keys *keys, enum attachment attachment,
                            struct error *error)
{
    bool is_about_peers;
    struct error cause;
    return socket_keys_read(keys, attachment, &is_about_peers, &cause) ||
           error_set(error, "%s: %s", is_about_peers ? "--peer-keys" : "--secret-key", cause.text);
}
