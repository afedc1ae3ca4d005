/* A row's gradient kernels by its arity, in the order of `wrt`. The unit that expands these defines
 * GRADIENT, BOTH_GRADIENTS and EXPORT. */
#pragma once

#define EXPORT_GRADIENTS_1(name) \
    GRADIENT(name, 1, 0, 1)      \
    EXPORT(name, name##_kernel_1)
#define EXPORT_GRADIENTS_2(name) \
    GRADIENT(name, 2, 0, 1)      \
    GRADIENT(name, 2, 1, 2)      \
    BOTH_GRADIENTS(name)         \
    EXPORT(name, name##_kernel_1, name##_kernel_2, name##_kernel_3)
#define EXPORT_GRADIENTS_3(name) \
    GRADIENT(name, 3, 0, 1)      \
    GRADIENT(name, 3, 1, 2)      \
    GRADIENT(name, 3, 2, 4)      \
    EXPORT(name, name##_kernel_1, name##_kernel_2, NULL, name##_kernel_4)
