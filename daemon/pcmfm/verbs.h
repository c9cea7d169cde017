// The tool's verbs. Each takes the command line from its own name on.
#pragma once

#include "daemon/base/command.h"

enum outcome decode_main(int argc, char **argv);
enum outcome demod_main(int argc, char **argv);
enum outcome gen_main(int argc, char **argv);
enum outcome keygen_main(int argc, char **argv);
enum outcome replay_main(int argc, char **argv);
enum outcome scan_main(int argc, char **argv);
enum outcome query_main(int argc, char **argv);
