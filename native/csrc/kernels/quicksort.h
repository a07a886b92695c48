/* Sorting values alone: quicksort, a vector at a time, down to pieces that suit the network. */
#include "../simd/parting.h"
#include "bitonic.h"

enum { MOST_SHARED_PIECES = 64, ALL_EQUAL = -1 };

/* Elements that belong in `home`. Each parting moves them there or to `spare`, whichever they are not in. */
typedef struct {
    const element *x;
    element *home, *spare;
    int64_t count;
    int patience; /* partings left before the network takes over, which bounds the worst case; or ALL_EQUAL */
} unsorted;

/* Each vector is stored at both ends of the gap, and later ones overwrite the lanes that do not belong. */
static int64_t part_around(element pivot, element *to, const element *x, int64_t count) {
    element *low = to, *high = to + count;
    int64_t i = 0;
    for (; i < count % LANES; i++) {
        *low = high[-1] = x[i];
        low += x[i] < pivot, high -= x[i] >= pivot;
    }
    for (int lows; i < count; i += LANES, low += lows, high -= LANES - lows) {
        const vec both = parted(load(x + i), pivot, &lows);
        store(low, both), store(high - LANES, both);
    }
    return low - to;
}

#if IS_FLOAT
INLINE element next_above(element x) { return nextafter(x, INFINITE); }
#else
INLINE element next_above(element x) { return x + 1; }
#endif

INLINE bool needs_parting(const unsorted *u) { return u->count > PARTING_FROM && u->patience > 0; }

/* Leaves the lower part in `u`, and returns the higher. */
static unsorted part(unsorted *u) {
    element samples[LANES], *to = u->x == u->home ? u->spare : u->home;
    const int64_t count = u->count, gap = count / LANES;
    for (int i = 0; i < LANES; i++) samples[i] = u->x[i * gap + gap / 2];
    const element pivot = sort_lanes(load(samples))[LANES / 2];
    const int patience = --u->patience;
    int64_t lows = part_around(pivot, to, u->x, count);
    if (!lows) { /* the pivot is the least value, so its copies are set apart instead */
        lows = pivot == LAST_VALUE ? count : part_around(next_above(pivot), to, u->x, count);
        u->patience = ALL_EQUAL;
    }
    u->x = to, u->count = lows;
    return (unsorted){to + lows, u->home + lows, u->spare + lows, count - lows, patience};
}

static int part_task(const void *context, int64_t task) {
    unsorted *pair = *(unsorted *const *)context + 2 * task;
    pair[1] = needs_parting(pair) ? part(pair) : (unsorted){0};
    return SG_OK;
}

static int finish_task(const void *context, int64_t task) {
    unsorted u = ((const unsorted *)context)[task];
    while (needs_parting(&u)) {
        const unsorted higher_part = part(&u);
        if (finish_task(&u, 0)) return SG_NO_MEMORY;
        u = higher_part;
    }
    if (!u.count) return SG_OK;
    if (u.patience == ALL_EQUAL) return move_line(u.count, u.home, 1, u.x, 0), SG_OK;
    element *values = padded_copy(u.x, 1, u.count);
    if (!values) return SG_NO_MEMORY;
    sort_padded(values, u.count);
    return move_line(u.count, u.home, 1, values, 1), SG_OK;
}

/* With threads, all the pieces are parted in rounds until there are a few for each. */
static int quicksort(unsorted whole, int threads) {
    if (threads == 1) return finish_task(&whole, 0);
    unsorted list[MOST_SHARED_PIECES], *const first = list;
    int count = 1;
    for (list[0] = whole; count < least(8 * threads, MOST_SHARED_PIECES); count *= 2) {
        for (int i = count - 1; i > 0; i--) list[2 * i] = list[i];
        sg_parallel_for(count, threads, part_task, &first);
    }
    return sg_parallel_for(count, threads, finish_task, list);
}

/* With NaN or a negative zero, equal keys differ, and so their order would show. */
static bool needs_stability(const element *x, int64_t count) {
#if IS_FLOAT
    bits found = {0};
    FOR_VECTORS(count, {
        const vec some = load_up_to(x + i, left);
        found |= (some != some) | ((bits)some == (bits)splat(-0.0));
    });
    return sum_of_lanes(choose(found, splat(1), splat(0)));
#else
    return (void)x, (void)count, false;
#endif
}

/* Says whether it could. */
static bool sort_unstably(element *to, const element *x, const sg_lines *lines, int threads) {
    const int64_t length = lines->length;
    const bool is_long = length > PARTING_FROM, in_place = is_long && lines->width == 1 && !lines->descending;
    element *memory = is_long      ? (element *)sg_allocate((2 - in_place) * length * sizeof *x)
                      : length < 8 ? NULL
                                   : padded_copy(x, lines->stride, length);
    if (!memory) return false;
    if (is_long && lines->stride != 1) move_line(length, memory, 1, x, lines->stride);
    if (!is_long || lines->stride != 1) x = memory;

    element *sorted = in_place ? to : is_long ? memory + length : memory;
    bool done = !needs_stability(x, length);
    if (done && is_long) done = !quicksort((unsorted){x, sorted, memory, length, 2 * ilogb((double)length)}, threads);
    else if (done) sort_padded(sorted, length);
    if (done && !in_place)
        move_line(length, to, lines->width, sorted + lines->descending * (length - 1), lines->descending ? -1 : 1);
    if (is_long) sg_release((char *)memory);
    return done;
}
