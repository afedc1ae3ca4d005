/* The example in the manual of 0.1.0 compiles against today's header and prints what it did. */
#include "released_example.h"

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
