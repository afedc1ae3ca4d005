/* The example in the manual of 0.1.0 compiles against today's header and prints what it did. */
#include <string.h>

#include "check.h"

static char printed[256];

/* Only a function called main may leave out its return, so the example's status goes unread. */
#pragma GCC diagnostic ignored "-Wreturn-type"
#define main example
#undef printf
#define printf(...) \
    snprintf(printed + strlen(printed), sizeof printed - strlen(printed), __VA_ARGS__)
#include "../releases/0.1.0/example.c"
#undef printf
#undef main

int main(void) {
    const char *released =
#include "../releases/0.1.0/example_output.inc"
        ;
    example();
    CHECK(strcmp(printed, released) == 0);
    return report("The example of 0.1.0");
}
