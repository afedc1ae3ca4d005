/* Today's header keeps the prototypes, enumerators and struct layouts of 0.2.0. */
#include "released_declarations.h"

#include "../releases/0.2.0/declarations.inc"

int main(void) {
    return 0;
}
