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

// A matrix of sums, of which each of the first DOWN * ACROSS warps has M by N pieces of 16 by 8, four sums to a thread.
template <int DOWN, int ACROSS, int M, int N> struct Sums {
    HELPER bool takes_part() { return threadIdx.x < 32 * DOWN * ACROSS; }
    HELPER int first_row(int m) { return (threadIdx.x / 32 / ACROSS * M + m) * 16; }
    HELPER int first_column(int n) { return (threadIdx.x / 32 % ACROSS * N + n) * 8; }
    HELPER int row(int slot) { return first_row(slot / 4 / N) + threadIdx.x % 32 / 4 + slot % 4 / 2 * 8; }
    HELPER int column(int slot) { return first_column(slot / 4 % N) + threadIdx.x % 4 * 2 + slot % 2; }

    // `a` and `b` give the address of an element from its row and column.
    template <int DEPTH, bool BRAIN, class A, class B> HELPER void add_product(float *sums, A a, B b) {
        if (!takes_part()) return;
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int step = 0; step < DEPTH; step += 16) {
            unsigned left[M][4], right[2];
#pragma unroll
            for (int m = 0; m < M; m++)
                asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                             : "=r"(left[m][0]), "=r"(left[m][1]), "=r"(left[m][2]), "=r"(left[m][3])
                             : "r"(shared_address(a(first_row(m) + lane % 16, step + lane / 16 * 8))));
#pragma unroll
            for (int n = 0; n < N; n++) {
                asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                             : "=r"(right[0]), "=r"(right[1])
                             : "r"(shared_address(b(step + lane % 16, first_column(n)))));
#pragma unroll
                for (int m = 0; m < M; m++) multiply<BRAIN>(sums + (m * N + n) * 4, left[m], right);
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
