/* Stands in for NVIDIA's driver. It has 64 MiB, runs no kernels, and puts off each copy until someone waits for it. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MEMORY = 64 << 20, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, NOT_READY = 600, OURS = 1, QUEUE = 1 << 16 };

static struct { void *to; const void *from; size_t bytes; } copies[QUEUE];
static size_t queued, done, taken;
static _Thread_local size_t context;

#define IN_CONTEXT(name, parameters, ...) \
    int name parameters { if (context != OURS) return INVALID_CONTEXT; __VA_ARGS__; return 0; }

static void run_until(size_t count) {
    for (; done < count; done++) memcpy(copies[done % QUEUE].to, copies[done % QUEUE].from, copies[done % QUEUE].bytes);
}

static void enqueue(void *to, const void *from, size_t bytes) {
    copies[queued % QUEUE].to = to, copies[queued % QUEUE].from = from, copies[queued++ % QUEUE].bytes = bytes;
}

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuGetErrorString(int error, const char **text) { *text = "refused"; return 0; }
int cuDeviceGetName(char *name, int room, int device) { strcpy(name, "Lazy"); return 0; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = MEMORY; return 0; }
int cuDevicePrimaryCtxRetain(size_t *made, int device) { *made = OURS; return 0; }
int cuCtxGetCurrent(size_t *current) { *current = context; return 0; }
int cuCtxSetCurrent(size_t chosen) { context = chosen; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? 9 : which == 76 ? 0 : which == 16 ? 1 : 2048;
    return 0;
}

IN_CONTEXT(cuMemAlloc_v2, (size_t **block, size_t bytes),
           if (taken + bytes > MEMORY) return OUT_OF_MEMORY;
           taken += bytes, *block = (size_t *)malloc(bytes + 16) + 2, (*block)[-1] = bytes)
IN_CONTEXT(cuMemFree_v2, (size_t *block), if (done < queued) abort(); taken -= block[-1], free(block - 2))
IN_CONTEXT(cuMemHostAlloc, (void **block, size_t bytes, unsigned flags), *block = malloc(bytes))
IN_CONTEXT(cuMemHostGetDevicePointer_v2, (void **mapped, void *block, unsigned flags), *mapped = block)
IN_CONTEXT(cuMemcpyHtoDAsync_v2, (void *to, void *from, size_t bytes, size_t stream), enqueue(to, from, bytes))
IN_CONTEXT(cuMemcpyDtoHAsync_v2, (void *to, void *from, size_t bytes, size_t stream), enqueue(to, from, bytes))
IN_CONTEXT(cuStreamCreate, (size_t *stream, unsigned flags), *stream = 1)
IN_CONTEXT(cuStreamSynchronize, (size_t stream), run_until(queued))
IN_CONTEXT(cuEventCreate, (size_t **event, unsigned flags), *event = calloc(1, sizeof **event))
IN_CONTEXT(cuEventRecord, (size_t *event, size_t stream), *event = queued)
IN_CONTEXT(cuEventSynchronize, (size_t *event), run_until(*event))
IN_CONTEXT(cuEventQuery, (size_t *event), if (done < *event) return NOT_READY)
IN_CONTEXT(cuEventDestroy_v2, (size_t *event), free(event))
IN_CONTEXT(cuStreamWaitEvent, (size_t stream, size_t *event, unsigned flags))
IN_CONTEXT(cuCtxSynchronize, (void), run_until(queued))
IN_CONTEXT(cuModuleLoadData, (size_t *module, const char *code), *module = 1; if (memcmp(code, "\177ELF", 4)) return 1)
IN_CONTEXT(cuModuleUnload, (size_t module))
IN_CONTEXT(cuModuleGetFunction, (size_t *function, size_t module, const char *name), *function = 1)
IN_CONTEXT(cuLaunchKernelEx, (void))
