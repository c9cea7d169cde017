// `pcmfm keygen` makes a pair of CURVE keys (CurveZMQ), in the two certificate files that ZeroMQ's
// own tools would write.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zmq.h>

#include "daemon/base/log.h"
#include "daemon/net/message_socket.h"
#include "daemon/pcmfm/verbs.h"

#define PUBLIC_SUFFIX ".key"
#define SECRET_SUFFIX ".key_secret"

struct options {
    struct path name;
};

static const struct field NAME = {"NAME", offsetof(struct options, name), FIELD_PATH,
                                  .required = true};
static const struct field FLAGS[] = {{0}};

static const struct command COMMAND = {
    .name = "pcmfm keygen",
    .synopsis = "NAME",
    .description =
        "Makes the keys that protect a socket: NAME" SECRET_SUFFIX " for its secret_key,\n"
        "and NAME" PUBLIC_SUFFIX " for the other end's peer_keys. No file is overwritten.",
    .example = "pcmfm keygen /etc/pcmfm/station",
    .operand = &NAME,
    .flags = FLAGS,
};

// `secret_key` is NULL for the public file.
static bool write_keys(const char *path, const char *public_key, const char *secret_key,
                       struct error *error)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, secret_key ? 0600 : 0644);
    if (fd < 0)
        return error_set(error, "cannot make %s: %s", path, strerror(errno));
    bool is_written =
        dprintf(fd, "# A ZeroMQ CURVE key. %s\ncurve\n    " PUBLIC_KEY_NAME " = \"%s\"\n",
                secret_key ? "Keep it secret." : "It is public.", public_key) > 0 &&
        (!secret_key || dprintf(fd, "    " SECRET_KEY_NAME " = \"%s\"\n", secret_key) > 0);
    is_written &= close(fd) == 0;
    if (is_written)
        return true;
    error_set(error, "cannot write to %s: %s", path, strerror(errno));
    unlink(path);
    return false;
}

static bool make_keys(const struct path *name, struct error *error)
{
    char public_key[KEY_LETTERS + 1], secret_key[KEY_LETTERS + 1];
    if (zmq_curve_keypair(public_key, secret_key) != 0)
        return message_socket_failure(error, "make keys");
    char public_path[sizeof *name + sizeof PUBLIC_SUFFIX];
    char secret_path[sizeof *name + sizeof SECRET_SUFFIX];
    snprintf(public_path, sizeof public_path, "%s" PUBLIC_SUFFIX, name->text);
    snprintf(secret_path, sizeof secret_path, "%s" SECRET_SUFFIX, name->text);
    if (!write_keys(secret_path, public_key, secret_key, error))
        return false;
    if (!write_keys(public_path, public_key, NULL, error)) {
        unlink(secret_path);
        return false;
    }
    log_line("wrote %s, which stays here, and %s, for the other end", secret_path, public_path);
    return true;
}

enum outcome keygen_main(int argc, char **argv)
{
    struct options options = {0};
    struct error error;
    enum outcome outcome;
    if (!command_parse(&COMMAND, argc, argv, &options, &outcome))
        return outcome;
    return make_keys(&options.name, &error) ? OUTCOME_DONE
                                            : command_complain(OUTCOME_FAILED, &error);
}
