/* Sorting values alone: quicksort, a vector at a time, down to pieces that suit the network. */
#include "../simd/parting.h"
#include "bitonic.h"

enum { MOST_SHARED_PIECES = 64, ALL_EQUAL = -1 };

/* Elements that belong in `home`. Each parting moves them there or to `spare`, whichever they are not in. */
typedef struct {
    const element *x;
    element *home, *spare;
    int64_t count, wanted; /* of which only the least `wanted` need be put in order */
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

INLINE bool needs_parting(const unsorted *u) { return u->count > PARTING_FROM && u->wanted > 0 && u->patience > 0; }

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
    return (unsorted){to + lows, u->home + lows, u->spare + lows, count - lows, u->wanted - lows, patience};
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
    if (!u.count || u.wanted <= 0) return SG_OK;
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

#if IS_FLOAT
/* With NaN or a negative zero, equal keys differ, and so their order would show. */
static void find_unequal_ties(const element *x, int64_t count, bool *has_nan, bool *has_negative_zero) {
    bits nans = {0}, zeros = {0};
    FOR_VECTORS(count, {
        const vec some = load_up_to(x + i, left);
        nans |= some != some, zeros |= (bits)some == (bits)splat(-0.0);
    });
    *has_nan = sum_of_lanes(choose(nans, splat(1), splat(0)));
    *has_negative_zero = sum_of_lanes(choose(zeros, splat(1), splat(0)));
}

/* Makes each NaN an infinity, and says how many there were. */
static int64_t hide_nans(element *to, const element *x, int64_t count) {
    int64_t nans = 0;
    INDEPENDENT for (int64_t i = 0; i < count; i++) nans += is_nan(x[i]), to[i] = is_nan(x[i]) ? INFINITE : x[i];
    return nans;
}

/* Writes a line's own NaNs, or else its zeros, to the result from position `at` on, in the order that they came. */
static void restore(element *to, int64_t at, const element *x, const sg_lines *lines, bool nans) {
    enum { PIECE = 512 };
    element dense[PIECE], chosen[PIECE + LANES];
    for (int64_t done = 0; done < lines->length; done += PIECE) {
        const int64_t count = least(PIECE, lines->length - done);
        int64_t found = 0;
        const element *given = lines->stride == 1 ? x + done : dense;
        if (given == dense) move_elements(1, count, dense, 0, 1, x + done * lines->stride, 0, lines->stride);
        FOR_VECTORS(count, {
            const vec some = keep_first(left, load_up_to(given + i, left), 1);
            found += store_chosen(chosen + found, nans ? some != some : some == 0, some);
        });
        found = least(found, lines->length - at); /* outsiders can change a line meanwhile */
        if (found) move_elements(1, found, to + at * lines->width, 0, lines->width, chosen, 0, 1);
        at += found;
    }
}

static void restore_zeros(element *to, const element *x, const sg_lines *lines, const element *sorted) {
    const element zero = 0;
    int64_t below; /* the negative elements, and with a descending order the zeros too */
    search_line(&below, &zero, 1, sorted, lines->length, lines->descending);
    restore(to, lines->descending ? lines->length - below : below, x, lines, false);
}
#endif

/* Says whether it could. Only integers in ascending order may have a `count` less than their length. */
static bool sort_unstably(element *to, const element *line, const sg_lines *lines, int threads) {
    const int64_t length = lines->length, count = lines->count;
    const bool is_long = length > PARTING_FROM;
    const bool in_place = is_long && lines->width == 1 && !lines->descending && count == length;
    element *memory = is_long      ? (element *)sg_allocate((2 - in_place) * length * sizeof *line)
                      : length < 8 ? NULL
                                   : padded_copy(line, lines->stride, length);
    if (!memory) return false;
    if (is_long && lines->stride != 1) move_line(length, memory, 1, line, lines->stride);
    const element *x = is_long && lines->stride == 1 ? line : memory;
#if IS_FLOAT
    bool has_nan, has_negative_zero;
    find_unequal_ties(x, length, &has_nan, &has_negative_zero);
    const int64_t nans = has_nan ? hide_nans(memory, x, length) : 0;
    if (has_nan) x = memory;
#endif

    element *sorted = in_place ? to : is_long ? memory + length : memory;
    bool done = true;
    if (is_long) done = !quicksort((unsorted){x, sorted, memory, length, count, 2 * ilogb((double)length)}, threads);
    else sort_padded(sorted, length);
    if (done && !in_place)
        move_line(count, to, lines->width, sorted + lines->descending * (length - 1), lines->descending ? -1 : 1);
#if IS_FLOAT
    if (done && has_negative_zero) restore_zeros(to, line, lines, sorted);
    if (done && nans) restore(to, lines->descending ? 0 : length - nans, line, lines, true);
#endif
    if (is_long) sg_release((char *)memory);
    return done;
}
