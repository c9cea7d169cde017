// A program's or a subcommand's command line, read and explained from a table of its flags.
#pragma once

#include <stdbool.h>

#include "daemon/base/field.h"
#include "dsp/base/error.h"

// The exit status.
enum outcome {
    OUTCOME_DONE = 0,
    OUTCOME_FAILED = 1,  // something failed while it ran
    OUTCOME_REFUSED = 2, // the flags or the configuration are wrong
};

struct command {
    const char *name; // as it is typed: "pcmfm demod"
    const char *synopsis;
    const char *description;
    const char *example;
    const struct field
        *operand;              // what is not a flag, or NULL; only a FIELD_TEXT_LIST takes several
    const struct field *flags; // --help and --version come on top of these
};

// Fills the zeroed `options`. False if the program should end now with `outcome`, because help, the
// version or a refusal has been printed.
bool command_parse(const struct command *command, int argc, char **argv, void *options,
                   enum outcome *outcome);

// Logs the error, and returns the outcome.
enum outcome command_complain(enum outcome outcome, const struct error *error);

// Flushes standard output, and turns a write error into OUTCOME_FAILED.
enum outcome command_finish_printing(void);

// Prints the version, and the back ends that were built in.
enum outcome command_print_version(void);
