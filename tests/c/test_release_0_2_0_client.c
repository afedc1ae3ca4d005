/* A program that knows only the header of 0.2.0 links and runs against today's library. */
#include "../releases/0.2.0/client/test_api.c"

/* The linker must also find the functions that the program does not call. */
#define FUNCTION(name) (void (*)(void)) name,
void (*const released_functions[])(void) = {
#include "../releases/0.2.0/functions.inc"
};
