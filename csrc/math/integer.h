/* The ops on bool and integers, written once over the type `integer`, which the includer defines.
 * Arithmetic wraps, as NumPy's does. True arrives as all ones, and any result but 0 is true.
 * There is no include guard, so that C++ can hold one copy a namespace. */

#define INTEGER_BITS (8 * sizeof(integer))

/* An op is one expression in its operands. */
#define DEFINE_1(name, value)                     \
    ZT_INLINE integer name##_integer(integer x) { \
        return (integer)(value);                  \
    }
#define DEFINE_2(name, value)                                \
    ZT_INLINE integer name##_integer(integer x, integer y) { \
        return (integer)(value);                             \
    }

/* Unsigned 64-bit arithmetic has no undefined overflow, and compilers narrow it again. */
ZT_INLINE uint64_t widened(integer x) {
    return (uint64_t)x;
}

ZT_INLINE bool is_negative(integer x) {
    integer zero = 0; /* with a constant, compilers warn where the type is unsigned */
    return x < zero;
}

ZT_INLINE uint64_t magnitude(integer x) {
    return is_negative(x) ? -widened(x) : widened(x);
}

/* Division by 0 gives 0; division by -1 is set apart because it can trap. */
ZT_INLINE bool divides_plainly(integer y) {
    return y != 0 && !(is_negative(y) && magnitude(y) == 1);
}

ZT_INLINE bool floor_differs(integer x, integer y) {
    return x % y != 0 && is_negative(x) != is_negative(y);
}

DEFINE_2(add, widened(x) + widened(y))
DEFINE_2(subtract, widened(x) - widened(y))
DEFINE_2(multiply, widened(x) * widened(y))
DEFINE_2(floor_divide,
         divides_plainly(y) ? widened(x / y - floor_differs(x, y)) : widened(x) * widened(y))
DEFINE_2(remainder, divides_plainly(y) ? x % y + (floor_differs(x, y) ? y : 0) : 0)
DEFINE_1(negative, -widened(x))
DEFINE_1(abs, magnitude(x))
DEFINE_1(sign, (x > 0) - is_negative(x))
DEFINE_1(square, widened(x) * widened(x))
DEFINE_1(conj, x)
DEFINE_1(real, x)
DEFINE_1(imag, 0)
DEFINE_1(floor, x)
DEFINE_1(ceil, x)
DEFINE_1(trunc, x)

DEFINE_2(maximum, x > y ? x : y)
DEFINE_2(minimum, x < y ? x : y)
DEFINE_2(equal, x == y)
DEFINE_2(not_equal, x != y)
DEFINE_2(less, x < y)
DEFINE_2(less_equal, x <= y)
DEFINE_2(greater, x > y)
DEFINE_2(greater_equal, x >= y)
DEFINE_1(isnan, false)
DEFINE_1(isinf, false)
DEFINE_1(isfinite, true)
DEFINE_1(signbit, is_negative(x))

DEFINE_1(bitwise_not, ~x)
DEFINE_2(bitwise_and, (x & y))
DEFINE_2(bitwise_or, (x | y))
DEFINE_2(bitwise_xor, (x ^ y))
DEFINE_2(bitwise_left_shift, widened(y) < INTEGER_BITS ? widened(x) << y : 0)
DEFINE_2(bitwise_right_shift, widened(y) < INTEGER_BITS ? x >> y : (integer)-is_negative(x))
DEFINE_1(logical_not, ~x)
DEFINE_2(logical_and, (x & y))
DEFINE_2(logical_or, (x | y))
DEFINE_2(logical_xor, (x ^ y))

ZT_INLINE integer clip_integer(integer x, integer low, integer high) {
    return minimum_integer(maximum_integer(x, low), high);
}

ZT_INLINE integer where_integer(integer condition, integer x, integer y) {
    return condition ? x : y;
}

ZT_INLINE integer pow_integer(integer x, integer y) {
    uint64_t power = 1, factor = widened(x);
    for (uint64_t n = widened(y); n; n /= 2, factor *= factor)
        power *= n % 2 ? factor : 1;
    return (integer)power;
}

/* To the nearest multiple of 10^-decimals, ties to the even one. */
ZT_INLINE integer round_integer(integer x, double decimals) {
    if (decimals >= 0)
        return x;
    if (decimals < -19)
        return 0;
    uint64_t unit = 1;
    for (int i = 0; i > decimals; i--)
        unit *= 10;
    uint64_t count = magnitude(x) / unit, rest = magnitude(x) % unit;
    uint64_t nearest = (count + (rest + count % 2 > unit / 2)) * unit;
    return (integer)(is_negative(x) ? -nearest : nearest);
}
