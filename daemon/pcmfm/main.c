// The `pcmfm` tool. It hands the command line to the verb that it names.
#include <stdio.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/pcmfm/verbs.h"
#include "dsp/base/numbers.h"

static const struct verb {
    const char *name;
    enum outcome (*run)(int argc, char **argv);
    const char *summary;
} VERBS[] = {
    {"decode", decode_main, "decode bits, and merge several receivers' streams"},
    {"demod", demod_main, "demodulate a capture, or combine several antennas'"},
    {"gen", gen_main, "make a test signal, in a file or on a ZeroMQ socket"},
    {"keygen", keygen_main, "make the keys that protect a socket"},
    {"replay", replay_main, "play a capture onto a ZeroMQ socket in real time"},
    {"scan", scan_main, "find the signals in a capture, and print a configuration for them"},
    {"status", query_main, "ask a running pcmfmd how it is doing"},
};

static void print_help(FILE *file)
{
    fprintf(file, "Usage: pcmfm VERB [FLAG]...\n\nThe PCM/FM telemetry receiver's tool.\n\n");
    for (size_t index = 0; index < COUNT_OF(VERBS); index++)
        fprintf(file, "  %-8s%s\n", VERBS[index].name, VERBS[index].summary);
    fprintf(file, "\n'pcmfm VERB --help' explains a verb; 'pcmfm --version' names the back ends.\n"
                  "\nExample:\n  pcmfm demod capture.wav --bit-rate 9600 -o capture.bits\n");
}

static enum outcome run(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return OUTCOME_REFUSED;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return command_finish_printing();
    }
    if (strcmp(argv[1], "--version") == 0)
        return command_print_version();
    for (size_t index = 0; index < COUNT_OF(VERBS); index++)
        if (strcmp(argv[1], VERBS[index].name) == 0)
            return VERBS[index].run(argc - 1, argv + 1);
    log_line("unknown verb \"%s\" (see 'pcmfm --help')", argv[1]);
    return OUTCOME_REFUSED;
}

int main(int argc, char **argv)
{
    return (int)run(argc, argv);
}
