/* For instruction sets without masks: partial vectors a lane at a time, and selection by bits. */

/* The first `count` lanes, from 1 to all. The others are read as zero, and their memory is not touched. */
INLINE vec load_some(const element *from, int count) {
    vec x = {0};
    if (count >= LANES) return memcpy(&x, from, sizeof x), x;
    UNROLL for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count) x[lane] = from[lane];
    return x;
}

INLINE void store_some(element *to, int count, vec x) {
    if (count >= LANES) return (void)memcpy(to, &x, sizeof x);
    UNROLL for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count) to[lane] = x[lane];
}

#if IS_FLOAT
INLINE vec if_less(vec a, vec b, vec then, vec otherwise) { return choose(a < b, then, otherwise); }
INLINE vec max_or_second(vec a, vec b) { return if_less(b, a, a, b); } /* the second if either is NaN */
INLINE vec min_or_second(vec a, vec b) { return if_less(a, b, a, b); }
#endif
