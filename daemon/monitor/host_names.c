#include "daemon/monitor/host_names.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct host_names host_names_gather(const struct path *listed)
{
    struct host_names names = {.listed = *listed};
    gethostname(names.own, sizeof names.own - 1);
    return names;
}

static size_t without_last_dot(const char *name, size_t length)
{
    return length - (length > 0 && name[length - 1] == '.');
}

static bool is_named(const char *host, const char *name, size_t length)
{
    length = without_last_dot(name, length);
    return length > 0 && without_last_dot(host, strlen(host)) == length &&
           strncasecmp(host, name, length) == 0;
}

static bool is_listed(const char *host, const char *list)
{
    for (size_t length; *(list += strspn(list, NAME_SEPARATORS)); list += length) {
        length = strcspn(list, NAME_SEPARATORS);
        if (is_named(host, list, length))
            return true;
    }
    return false;
}

bool host_names_admit(const struct host_names *names, const char *header)
{
    const bool is_ipv6 = header[0] == '[';
    const char *first = header + is_ipv6, *end = first + strcspn(first, is_ipv6 ? "]" : ":");
    const char *port = end + (*end == ']');
    struct phrase host;
    struct in6_addr address;
    if ((*port && (*port != ':' || port[1 + strspn(port + 1, "0123456789")])) ||
        snprintf(host.text, sizeof host.text, "%.*s", (int)(end - first), first) >=
            (int)sizeof host.text)
        return false;
    if (is_ipv6)
        return inet_pton(AF_INET6, host.text, &address) == 1;
    return inet_pton(AF_INET, host.text, &address) == 1 || is_listed(host.text, "localhost") ||
           is_named(host.text, names->own, strlen(names->own)) ||
           is_named(host.text, names->own, strcspn(names->own, ".")) ||
           is_listed(host.text, names->listed.text);
}
