// Parses a command line with getopt_long, and prints its help, both from one table of fields.
#include "daemon/base/command.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "daemon/base/log.h"
#include "dsp/base/simd.h"
#include "gpu/pcmfm/cuda_detector.h"

enum {
    MAX_FLAGS = 48,   // of one command
    HELP_COLUMN = 30, // where the help of each flag begins
    // What getopt_long returns, besides a flag's letter. A flag that has no letter gives
    // CODE_FIRST_FLAG plus its index.
    CODE_OPERAND = 1,
    CODE_VERSION = UCHAR_MAX + 1,
    CODE_FIRST_FLAG,
};

struct parser {
    const struct command *command;
    void *options;
    struct option long_forms[MAX_FLAGS + 3]; // with --help, --version and the end mark
    struct phrase short_forms;
    bool flag_given[MAX_FLAGS];
    bool operand_given;
};

enum outcome command_complain(enum outcome outcome, const struct error *error)
{
    log_line("%s", error->text);
    return outcome;
}

enum outcome command_finish_printing(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return OUTCOME_DONE;
    log_line("cannot write to standard output: %s", strerror(errno));
    return OUTCOME_FAILED;
}

enum outcome command_print_version(void)
{
    printf("%s %s\nback ends: cpu (%s", program_invocation_short_name, PCMFM_VERSION,
           simd_level_name(SIMD_PLAIN));
    for (enum simd_level level = SIMD_PLAIN + 1; level < (enum simd_level)SIMD_LEVEL_COUNT; level++)
        if (simd_is_built(level))
            printf(", %s", simd_level_name(level));
    if (cuda_built_for())
        printf("), cuda (%s", cuda_built_for());
    printf(")\n");
    return command_finish_printing();
}

static void print_flag(const struct field *flag)
{
    struct phrase form = {""};
    if (flag->letter)
        phrase_append(&form, "-%c, ", flag->letter);
    phrase_append(&form, "--%s %s", flag->name, flag->placeholder ? flag->placeholder : "");
    printf("  %-*s %s", HELP_COLUMN - 3, form.text, flag->help);
    if (flag->type == FIELD_CHOICE)
        printf(": %s", field_accepted(flag).text);
    if (flag->default_text)
        printf(" [%s]", flag->default_text);
    printf("\n");
}

static enum outcome print_help(const struct command *command)
{
    printf("Usage: %s %s\n\n%s\n\n", command->name, command->synopsis, command->description);
    for (const struct field *flag = command->flags; flag->name; flag++)
        print_flag(flag);
    print_flag(&(struct field){.name = "help", .letter = 'h', .help = "print this"});
    print_flag(&(struct field){.name = "version", .help = "print the version and the back ends"});
    printf("\nExample:\n  %s\n", command->example);
    return command_finish_printing();
}

// Turns the table of flags into the two lists that getopt_long takes.
static void list_forms(struct parser *parser)
{
    // '-' returns operands where they stand, and ':' tells a missing value from an unknown flag.
    phrase_append(&parser->short_forms, "-:h");
    int count = 0;
    for (const struct field *flag = parser->command->flags; flag->name; flag++, count++) {
        assert(count < MAX_FLAGS);
        const bool has_value = flag->type != FIELD_SWITCH;
        parser->long_forms[count] = (struct option){
            .name = flag->name,
            .has_arg = has_value ? required_argument : no_argument,
            .val = flag->letter ? flag->letter : CODE_FIRST_FLAG + count,
        };
        if (flag->letter)
            phrase_append(&parser->short_forms, "%c%s", flag->letter, has_value ? ":" : "");
    }
    parser->long_forms[count] = (struct option){.name = "help", .val = 'h'};
    parser->long_forms[count + 1] = (struct option){.name = "version", .val = CODE_VERSION};
}

static bool take_operand(struct parser *parser, const char *text, struct error *error)
{
    const struct field *operand = parser->command->operand;
    if (!operand || (parser->operand_given && operand->type != FIELD_TEXT_LIST))
        return error_set(error, "did not expect the argument \"%s\"", text);
    parser->operand_given = true;
    if (operand->type == FIELD_TEXT_LIST && text[0] == '\0')
        return error_set(error, "\"\" is not accepted; expected %s", operand->placeholder);
    return field_parse(operand, text, parser->options, error);
}

// `word` is the argument that getopt_long was at when it returned `code`.
static bool take_argument(struct parser *parser, int code, const char *word, struct error *error)
{
    if (code == CODE_OPERAND)
        return take_operand(parser, word, error);
    if (code == ':')
        return error_set(error, "%s needs a value", word);

    const struct field *flags = parser->command->flags;
    for (size_t index = 0; flags[index].name; index++) {
        if (parser->long_forms[index].val != code)
            continue;
        struct error cause;
        parser->flag_given[index] = true;
        return field_parse(&flags[index], optarg ? optarg : "true", parser->options, &cause) ||
               error_set(error, "--%s: %s", flags[index].name, cause.text);
    }
    return error_set(error, "unknown flag %s", word);
}

static bool check_required(const struct parser *parser, struct error *error)
{
    const struct field *operand = parser->command->operand;
    if (operand && operand->required && !parser->operand_given)
        return error_set(error, "%s is missing", operand->name);
    const struct field *flags = parser->command->flags;
    for (size_t index = 0; flags[index].name; index++)
        if (flags[index].required && !parser->flag_given[index])
            return error_set(error, "--%s %s is missing", flags[index].name,
                             flags[index].placeholder);
    return true;
}

bool command_parse(const struct command *command, int argc, char **argv, void *options,
                   enum outcome *outcome)
{
    struct parser parser = {.command = command, .options = options};
    list_forms(&parser);
    for (const struct field *flag = command->flags; flag->name; flag++)
        field_set_default(flag, options);

    struct error error;
    bool accepted = true;
    while (accepted) {
        const char *word = argv[optind];
        const int code = getopt_long(argc, argv, parser.short_forms.text, parser.long_forms, NULL);
        if (code == -1)
            break;
        if (code == 'h' || code == CODE_VERSION) {
            *outcome = code == 'h' ? print_help(command) : command_print_version();
            return false;
        }
        accepted = take_argument(&parser, code, word, &error);
    }
    for (int index = optind; accepted && index < argc; index++) // these came after "--"
        accepted = take_operand(&parser, argv[index], &error);
    if (accepted && check_required(&parser, &error))
        return true;

    log_line("%s (see '%s --help')", error.text, command->name);
    *outcome = OUTCOME_REFUSED;
    return false;
}
