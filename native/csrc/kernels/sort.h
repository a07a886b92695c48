/* Stable sorting. Values, and keys of eight bytes, go through a vector quicksort if they can, and narrow integers are
 * counted. Otherwise it is by insertion for short lines or a few top elements, and otherwise a byte at a time. */

enum { INSERTION_LIMIT = 48, GROUP = 16 };

typedef struct {
    element_bits key;
    int64_t position;
} ranked;

/* An unsigned number that orders as the element does, with NaN last and both zeros equal. */
INLINE element_bits sort_key(element x, bool descending) {
    const element_bits sign = (element_bits)1 << (ELEMENT_BITS - 1);
    element_bits key;
#if IS_FLOAT
    x += 0;
    memcpy(&key, &x, sizeof x);
    key = is_nan(x) ? (element_bits)-1 : key & sign ? ~key : key | sign;
#else
    key = (element_bits)x ^ ((element)sign > 0 ? 0 : sign);
#endif
    return descending ? ~key : key;
}

static ranked *sort_by_bytes(ranked *items, ranked *spare, int64_t count) {
    int64_t starts[ELEMENT_BYTES][256] = {{0}};
    for (int64_t i = 0; i < count; i++)
        for (int byte = 0; byte < ELEMENT_BYTES; byte++) starts[byte][items[i].key >> 8 * byte & 255]++;
    for (int byte = 0; byte < ELEMENT_BYTES; byte++) {
        int64_t *start = starts[byte];
        if (start[items[0].key >> 8 * byte & 255] == count) continue;
        for (int64_t digit = 0, total = 0; digit < 256; digit++)
            total += start[digit], start[digit] = total - start[digit];
        for (int64_t i = 0; i < count; i++) spare[start[items[i].key >> 8 * byte & 255]++] = items[i];
        ranked *const sorted = spare;
        spare = items, items = sorted;
    }
    return items;
}

INLINE bool any_before(const element *x, element_bits key, bool descending) {
    element_bits found = 0;
    for (int i = 0; i < GROUP; i++) found |= sort_key(x[i], descending) < key;
    return found;
}

/* The first `count` items of a line's order, in scratch memory. */
static const ranked *rank_line(const element *x, const sg_lines *lines) {
    const int64_t length = lines->length, count = lines->count;
    ranked *items = sg_scratch(2 * (count <= INSERTION_LIMIT ? count : length) * sizeof(ranked));
    if (!items) return NULL;
    if (count > INSERTION_LIMIT) {
        for (int64_t i = 0; i < length; i++) items[i] = (ranked){sort_key(x[i * lines->stride], lines->descending), i};
        return sort_by_bytes(items, items + length, length);
    }
    for (int64_t i = 0; i < length; i++) {
        while (i >= count && i % GROUP == 0 && i + GROUP < length && lines->stride == 1 &&
               !any_before(x + i, items[count - 1].key, lines->descending))
            i += GROUP;
        const element_bits key = sort_key(x[i * lines->stride], lines->descending);
        if (i >= count && key >= items[count - 1].key) continue;
        int64_t place = least(i, count - 1);
        for (; place > 0 && items[place - 1].key > key; place--) items[place] = items[place - 1];
        items[place] = (ranked){key, i};
    }
    return items;
}

#if HAS_PRODUCTS
#include "quicksort.h"
#elif ELEMENT_BYTES <= 2
/* A line with no fewer elements than there are values is counted, and then written out a value at a time. */
static bool sort_unstably(element *to, const element *x, const sg_lines *given, int threads) {
    enum { VALUES = 1 << ELEMENT_BITS };
    const sg_lines lines = *given;
    int64_t *const counts = lines.length < VALUES ? NULL : sg_scratch(VALUES * sizeof *counts);
    if (!counts) return false;
    memset(counts, 0, VALUES * sizeof *counts);
    for (int64_t i = 0; i < lines.length; i++) counts[(element_bits)x[i * lines.stride]]++;
    const element_bits flips = sort_key(0, lines.descending);
    for (int key = 0; key < VALUES; key++) {
        const element value = key ^ flips;
        const int64_t copies = counts[key ^ flips];
        if (copies) move_line(copies, to, lines.width, &value, 0);
        to += copies * lines.width;
    }
    return (void)threads, true;
}
#else
INLINE bool sort_unstably(element *to, const element *x, const sg_lines *lines, int threads) {
    return (void)to, (void)x, (void)lines, (void)threads, false;
}
#endif

/* `order_quickly` writes the positions of a line that is too long for insertion, and says whether it could. */
#if HAS_PRODUCTS && ELEMENT_BYTES == 8
INLINE int bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

/* Each word has the leading bits of a key and then its position, which leaves only near ties to be sorted again.
 * With bit 61 as its highest, a word orders alike as an integer and as a float. */
static bool order_quickly(int64_t *out, const element *x, const sg_lines *given, int threads) {
    const sg_lines lines = *given, whole = {.length = lines.length, .stride = 1, .width = 1, .count = lines.length};
    uint64_t *const words = (uint64_t *)sg_allocate(2 * lines.length * sizeof *words), low = -1, high = 0;
    if (!words) return false;
    element *const values = (element *)words + lines.length;
    uint64_t *const keys = (uint64_t *)values;
    move_elements(1, lines.length, values, 0, 1, x, 0, lines.stride);
    for (int64_t i = 0; i < lines.length; i++) {
        const uint64_t key = keys[i] = sort_key(values[i], lines.descending);
        low = key < low ? key : low, high = key > high ? key : high;
    }
    const int places = bit_length(lines.length), dropped = greatest(0, bit_length(high - low) + places - 61);
    const uint64_t position = ((uint64_t)1 << places) - 1;
    for (int64_t i = 0; i < lines.length; i++) keys[i] = (uint64_t)1 << 61 | (keys[i] - low) >> dropped << places | i;

    bool done = sort_unstably((element *)words, values, &whole, threads);
    for (int64_t first = 0, ties; done && first < lines.count; first += ties) {
        for (ties = 1; dropped && first + ties < lines.length && (words[first] ^ words[first + ties]) <= position;)
            ties++;
        out[first * lines.width] = words[first] & position;
        if (ties == 1) continue;
        for (int64_t i = 0; i < ties; i++) values[i] = x[(int64_t)(words[first + i] & position) * lines.stride];
        const sg_lines run = {.length = ties, .stride = 1, .count = ties, .descending = lines.descending};
        const ranked *items = rank_line(values, &run);
        done = items;
        for (int64_t i = 0; done && i < least(ties, lines.count - first); i++)
            out[(first + i) * lines.width] = words[first + items[i].position] & position;
    }
    return sg_release((char *)words), done;
}
#elif ELEMENT_BYTES <= 2
static bool order_quickly(int64_t *out, const element *x, const sg_lines *given, int threads) {
    enum { VALUES = 1 << ELEMENT_BITS };
    const sg_lines lines = *given;
    int64_t *const starts = sg_scratch((VALUES + 1) * sizeof *starts);
    if (!starts) return false;
    memset(starts, 0, (VALUES + 1) * sizeof *starts);
    for (int64_t i = 0; i < lines.length; i++) starts[1 + sort_key(x[i * lines.stride], lines.descending)]++;
    for (int key = 1; key < VALUES; key++) starts[key] += starts[key - 1];
    for (int64_t i = 0; i < lines.length; i++) {
        const int64_t rank = starts[sort_key(x[i * lines.stride], lines.descending)]++;
        if (rank < lines.count) out[rank * lines.width] = i;
    }
    return (void)threads, true;
}
#else
INLINE bool order_quickly(int64_t *out, const element *x, const sg_lines *lines, int threads) {
    return (void)out, (void)x, (void)lines, (void)threads, false;
}
#endif

/* Other lines show that they are not within a few elements. */
static bool is_in_order(const element *x, const sg_lines *lines) {
    enum { RUN = 256 };
    for (int64_t first = 1; first < lines->length; first += RUN) {
        element_bits falls = 0;
        for (int64_t i = first; i < least(first + RUN, lines->length); i++)
            falls |= sort_key(x[i], lines->descending) < sort_key(x[i - 1], lines->descending);
        if (falls) return false;
    }
    return true;
}

static int sort_strip(const sg_job *job, const element *x, int64_t outer, int64_t first, int64_t width, bool values,
                      int threads) {
    const sg_lines *lines = job->params;
    for (int64_t line = 0; line < width; line++) {
        const int64_t start = outer * lines->count * lines->width + first + line;
        if (values && lines->width == 1 && lines->stride == 1 && lines->length >= LINE_TASK && is_in_order(x, lines)) {
            memcpy((element *)job->operands[1] + start, x, lines->count * sizeof *x);
            continue;
        }
        if (values && sort_unstably((element *)job->operands[1] + start, x + line, lines, threads)) continue;
        if (!values && lines->count > INSERTION_LIMIT &&
            order_quickly((int64_t *)job->operands[1] + start, x + line, lines, threads))
            continue;
        const ranked *items = rank_line(x + line, lines);
        if (!items) return SG_NO_MEMORY;
        for (int64_t i = 0, at = start; i < lines->count; i++, at += lines->width)
            if (values) ((element *)job->operands[1])[at] = x[line + items[i].position * lines->stride];
            else ((int64_t *)job->operands[1])[at] = items[i].position;
    }
    return SG_OK;
}

STRIP_KERNEL(values_by_line, sort_strip, true, 1)
STRIP_KERNEL(positions_by_line, sort_strip, false, 1)

/* The threads share the lines if there are enough, and otherwise each line. */
static int sort_lines(const sg_lines *lines, char *const *operands, int threads, bool values) {
    if (2 * strip_count(lines) > threads || lines->length < LINE_TASK)
        return (values ? values_by_line : positions_by_line)(lines, operands, threads);
    const sg_job job = {lines, operands};
    int status = SG_OK;
    for (int64_t outer = 0; outer < lines->outer && !status; outer++) {
        const element *x = (const element *)operands[0] + outer * lines->outer_stride;
        status = sort_strip(&job, x, outer, 0, lines->width, values, threads);
    }
    return sg_trim_scratch(), status;
}

static int sorted_values(const void *lines, char *const *operands, int threads) {
    return sort_lines(lines, operands, threads, true);
}

static int sorted_positions(const void *lines, char *const *operands, int threads) {
    return sort_lines(lines, operands, threads, false);
}

#define SORT_ENTRIES ENTRY(sorted_values) ENTRY(sorted_positions)
