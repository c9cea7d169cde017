// Where to cut UTF-8 text (RFC 3629) that is too long, so that it never ends in half a character.
#pragma once

#include <stddef.h>

// How many of a text's `length` bytes to keep in `room`. It reads none beyond the room, so it suits
// what snprintf has cut. A last character that is not ASCII may be incomplete, and is left out.
static inline size_t utf8_fitting_bytes(const char *text, size_t length, size_t room)
{
    if (length <= room)
        return length;
    while (room > 0 && (text[room - 1] & 0xC0) == 0x80) // a character's later bytes are 10xxxxxx
        room--;
    return room - (room > 0 && (text[room - 1] & 0xC0) == 0xC0); // and its first is 11xxxxxx
}
