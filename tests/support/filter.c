// CMOCKA_TEST_FILTER='*neon' runs only the unit tests whose names match. cmocka reads that variable
// itself from version 1.1.6 on, and Debian 12 has 1.1.5.
#include <stdlib.h>

#include "tests/support/check.h"

__attribute__((constructor)) static void read_filter(void)
{
    cmocka_set_test_filter(getenv("CMOCKA_TEST_FILTER"));
}
