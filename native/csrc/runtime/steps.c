/* Finding kernels for this CPU, and running steps. */
#include "runtime.h"

#define ELEMENTS(X, isa)                                                                                               \
    X(isa, float32) X(isa, float64) X(isa, int8) X(isa, int16) X(isa, int32) X(isa, int64) X(isa, uint8)               \
    X(isa, uint16) X(isa, uint32) X(isa, uint64)

/* The build says which instruction sets it has. */
#ifdef SG_HAS_AVX512
#define AVX512_UNITS(X) ELEMENTS(X, avx512)
#else
#define AVX512_UNITS(X)
#endif
#ifdef SG_HAS_AVX2
#define AVX2_UNITS(X) ELEMENTS(X, avx2)
#else
#define AVX2_UNITS(X)
#endif
#ifdef SG_HAS_NEON
#define NEON_UNITS(X) ELEMENTS(X, neon)
#else
#define NEON_UNITS(X)
#endif
#define UNITS(X) AVX512_UNITS(X) AVX2_UNITS(X) NEON_UNITS(X) ELEMENTS(X, plain)

#define DECLARE(isa, element) extern const sg_entry sg_##isa##_##element[];
#define LIST(isa, element) {#isa, #element, sg_##isa##_##element},
UNITS(DECLARE)

static const struct {
    const char *instruction_set, *element;
    const sg_entry *entries;
} units[] = {UNITS(LIST)};

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_f16c(void) { /* which older compilers' builtin does not know */
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C;
}
#endif

static bool cpu_has(const char *name) {
#if defined(__x86_64__)
    /* These also check that the operating system saves the wide registers. */
    if (!strcmp(name, "avx2")) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && has_f16c();
    if (!strcmp(name, "avx512"))
        return cpu_has("avx2") && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#elif defined(__aarch64__)
    if (!strcmp(name, "neon")) return true;
#endif
    return !strcmp(name, "plain");
}

int sg_supports(const char *name) {
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (!strcmp(units[i].instruction_set, name)) return cpu_has(name);
    return false;
}

void *sg_find(const char *instruction_set, const char *element, const char *name) {
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (!strcmp(units[i].instruction_set, instruction_set) && !strcmp(units[i].element, element))
            for (const sg_entry *entry = units[i].entries; entry->name; entry++)
                if (!strcmp(entry->name, name)) return (void *)entry->address;
    return NULL;
}

int sg_run(const sg_step *step, int count, char *const *bases, const int64_t *offsets) {
    char *operands[SG_MAX_OPERANDS];
    for (int i = 0; i < count; i++) operands[i] = bases[i] + offsets[i];
    return step->kernel(step->params, operands, step->threads);
}

int sg_run_watched(sg_poll poll, const sg_step *step, int count, char *const *bases, const int64_t *offsets) {
    sg_watch watch = sg_new_watch(poll);
    sg_set_watch(&watch);
    const int status = sg_run(step, count, bases, offsets);
    sg_set_watch(NULL);
    return watch.stopped ? SG_INTERRUPTED : status;
}

int sg_run2(const sg_step *step, char *a, int64_t i, char *b, int64_t j) {
    return step->kernel(step->params, (char *[]){a + i, b + j}, step->threads);
}

int sg_run3(const sg_step *step, char *a, int64_t i, char *b, int64_t j, char *c, int64_t k) {
    return step->kernel(step->params, (char *[]){a + i, b + j, c + k}, step->threads);
}

int sg_run4(const sg_step *step, char *a, int64_t i, char *b, int64_t j, char *c, int64_t k, char *d, int64_t l) {
    return step->kernel(step->params, (char *[]){a + i, b + j, c + k, d + l}, step->threads);
}
