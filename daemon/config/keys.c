// Finding keys in the table, and listing them.
#include "daemon/config/keys.h"

#include <string.h>

static const char *last_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

// The member weighs most, so that the right one in the wrong group, or in none, is found.
static size_t distance_to_key(const char *name, enum key key)
{
    return text_distance(name, KEYS[key].name) +
           3 * text_distance(last_part(name), last_part(KEYS[key].name));
}

bool key_find(const char *name, enum key *key, struct error *error)
{
    *key = 0;
    for (enum key other = 1; other < KEY_COUNT; other++)
        if (distance_to_key(name, other) < distance_to_key(name, *key))
            *key = other;
    return strcmp(name, KEYS[*key].name) == 0 ||
           error_set(error, "unknown key; the nearest is %s, and 'pcmfmd --list-keys' shows all",
                     KEYS[*key].name);
}

bool key_is_in_group(enum key key, const char *group)
{
    const size_t length = strlen(group);
    return strncmp(KEYS[key].name, group, length) == 0 && KEYS[key].name[length] == '.';
}

bool key_is_of_channel(enum key key)
{
    return key >= FIRST_CHANNEL_KEY && key < END_OF_CHANNEL_KEYS;
}

bool key_is_of_output(enum key key)
{
    return key >= FIRST_OUTPUT_KEY && key < END_OF_CHANNEL_KEYS;
}

void keys_print_reference(FILE *file)
{
    fprintf(file, "| Key | Accepts | Default | Meaning |\n| --- | --- | --- | --- |\n");
    for (const struct field *key = KEYS; key->name; key++)
        fprintf(file, "| `%s` | %s | %s | %s |\n", key->name, field_accepted(key).text,
                key->required ? "required" : key->fallback, key->help);
}
