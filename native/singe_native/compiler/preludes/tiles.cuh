// Tensor cores and asynchronous copies, from compute capability 8.0 on.

HELPER unsigned shared_address(const void *element) { return (unsigned)__cvta_generic_to_shared(element); }

template <int BYTES> HELPER void copy_async(void *target, const void *source) {
    if constexpr (BYTES == 16)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(target)), "l"(source) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(target)), "l"(source), "n"(BYTES)
                     : "memory");
}

HELPER void wait_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Where an element of a tile lies. Eight rows of one column of 16-byte pieces then fall in different banks.
template <int SHIFT> HELPER int swizzled(int offset) { return offset ^ (offset >> SHIFT & 7) << 3; }

#define LDMATRIX(form)                                                                                                 \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"                            \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                                                  \
                 : "r"(shared_address(line)))

// Four pieces of 8 by 8, of which each lane names one line.
template <bool TRANSPOSING> HELPER void load(unsigned *to, const void *line) {
    if constexpr (TRANSPOSING) LDMATRIX(".trans");
    else LDMATRIX("");
}

// A matrix of sums, of which each of the first DOWN * ACROSS warps has M by N pieces of 16 by 8, four sums to a thread.
template <int DOWN, int ACROSS, int M, int N> struct Sums {
    HELPER bool takes_part() { return threadIdx.x < 32 * DOWN * ACROSS; }
    HELPER int first_row(int m) { return (threadIdx.x / 32 / ACROSS * M + m) * 16; }
    HELPER int first_column(int n) { return (threadIdx.x / 32 % ACROSS * N + n) * 8; }
    HELPER int row(int slot) { return first_row(slot / 4 / N) + threadIdx.x % 32 / 4 + slot % 4 / 2 * 8; }
    HELPER int column(int slot) { return first_column(slot / 4 % N) + threadIdx.x % 4 * 2 + slot % 2; }

    template <int DEPTH, bool BRAIN, bool TURNED, class A> HELPER void fetch(unsigned *to, A a, int m, int step) {
        const int line = threadIdx.x % 8, second = threadIdx.x & 8, third = (threadIdx.x & 16) / 2;
        load<TURNED>(to, a(first_row(m) + second + line * !TURNED, step + third + line * TURNED));
    }

    // If a warp has whole rows, two neighbouring pieces of other sums are just what it needs of a factor.
    template <int DEPTH, bool BRAIN, bool> HELPER void fetch(unsigned *to, float *sums, int m, int step) {
#pragma unroll
        for (int at = 0; at < 4; at++) {
            const float *pair = sums + (m * DEPTH + step) / 2 + 2 * at;
            if constexpr (BRAIN) asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(to[at]) : "f"(pair[1]), "f"(pair[0]));
            else asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(to[at]) : "f"(pair[1]), "f"(pair[0]));
        }
    }

    // `a` and `b` give the address of an element from its row and column. A turned one is stored column by column.
    template <int DEPTH, bool BRAIN, bool A_TURNED, bool B_TURNED, class A, class B>
    HELPER void add_product(float *sums, A a, B b) {
        if (!takes_part()) return;
        constexpr int PAIR = N % 2 ? 1 : 2;  // one load serves two pieces of b
        const int line = threadIdx.x % 8, second = threadIdx.x & 8, next = PAIR == 2 ? (threadIdx.x & 16) / 2 : 0;
#pragma unroll
        for (int step = 0; step < DEPTH; step += 16) {
            unsigned left[M][4], right[4];
#pragma unroll
            for (int m = 0; m < M; m++) fetch<DEPTH, BRAIN, A_TURNED>(left[m], a, m, step);
#pragma unroll
            for (int n = 0; n < N; n += PAIR) {
                load<!B_TURNED>(right, b(step + second + line * !B_TURNED, first_column(n) + next + line * B_TURNED));
#pragma unroll
                for (int at = 0; at < M * PAIR; at++)
                    multiply<BRAIN>(sums + (at / PAIR * N + n + at % PAIR) * 4, left[at / PAIR], right + at % PAIR * 2);
            }
        }
    }

#define MMA(type)                                                                                                      \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32"                                                  \
        " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                             \
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                                                               \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

    template <bool BRAIN> HELPER void multiply(float *c, const unsigned *a, const unsigned *b) {
        if constexpr (BRAIN) MMA("bf16");
        else MMA("f16");
    }
};
