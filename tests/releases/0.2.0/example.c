#include <stdio.h>
#include "ztensor.h"

int main(void) {
    double x[] = {-1, 0, 2}, y[3];
    int64_t shape[] = {3}, strides[] = {sizeof(double)};
    zt_view in = {x, ZT_FLOAT64, 1, shape, strides, 0, ZT_CPU}, out = in;
    out.data = y;
    if (zt_apply(zt_op_find("silu"), &in, NULL, &out) != ZT_OK)
        return puts(zt_last_error()), 1;
    printf("%g %g %g\n", y[0], y[1], y[2]);
}
