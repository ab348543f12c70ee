// A stand-in for libcuda.so.1. A launch runs only when something waits for it, so a missing wait shows.

#include "machine.h"

#include "kernels.c"

enum { SUCCESS, INVALID_VALUE, INVALID_CONTEXT = 201, NOT_FOUND = 500 };

typedef struct {
  const Kernel *kernel;
  u32 grid[3], block[3];
  u64 arguments[128][8]; // Room for the widest vector.
} Launch;

static Launch pending;
static _Thread_local int has_context;

static void run_thread(void) {
  void *addresses[128];
  for (int i = 0; i < 128; i++) addresses[i] = pending.arguments + i;
  pending.kernel->run(addresses);
  threads[current].state = DONE;
}

static void run_block(const u32 *size) {
  thread_count = size[0] * size[1] * size[2], blocks_run++;
  memset(__start_shared, 0x7f, __stop_shared - __start_shared);
  for (Thread *t = threads; t < threads + thread_count; t++) {
    getcontext(&t->context);
    t->context.uc_stack = (stack_t){.ss_sp = stacks[t - threads], .ss_size = STACK_BYTES};
    t->context.uc_link = &scheduler, t->state = RUNNING, t->meetings = 0;
    makecontext(&t->context, run_thread, 0);
  }
  do
    for (current = thread_count; current--;) {
      _tid_x = current % size[0], _tid_y = current / size[0] % size[1], _tid_z = current / size[0] / size[1];
      if (threads[current].state == RUNNING) swapcontext(&scheduler, &threads[current].context);
    }
  while (release_threads());
}

int cuCtxSynchronize(void) {
  if (!has_context) return INVALID_CONTEXT;
  if (!pending.kernel) return SUCCESS;
  launches++;
  for (_ctaid_z = pending.grid[2]; _ctaid_z--;)
    for (_ctaid_y = pending.grid[1]; _ctaid_y--;)
      for (_ctaid_x = pending.grid[0]; _ctaid_x--;) run_block(pending.block);
  pending.kernel = 0;
  return SUCCESS;
}

int cuLaunchKernel(const Kernel *kernel, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z, u32 shared, void *stream,
                   void **arguments, void **extra) {
  if (!grid_x || !grid_y || !grid_z || x * y * z - 1 >= MOST_THREADS || shared > sizeof dynamic_shared) return INVALID_VALUE;
  int error = cuCtxSynchronize();
  pending = (Launch){kernel, {grid_x, grid_y, grid_z}, {x, y, z}};
  for (int i = 0; kernel->sizes[i]; i++) memcpy(pending.arguments + i, arguments[i], kernel->sizes[i]);
  return error;
}

int cuModuleLoadData(const void **module, const char *ptx) { return *module = kernels, SUCCESS; }
int cuFuncSetAttribute(const Kernel *kernel, int attribute, int value) { return SUCCESS; }

int cuModuleGetFunction(const Kernel **found, const Kernel *module, const char *name) {
  for (*found = module; (*found)->name; ++*found)
    if (!strcmp((*found)->name, name)) return SUCCESS;
  return NOT_FOUND;
}

static void *on_host(u64 address) { return cuCtxSynchronize(), (void *)(address & ~DEVICE); }
int cuMemcpy(u64 to, u64 from, u64 bytes) { return memmove(on_host(to), on_host(from), bytes), SUCCESS; }
int cuMemsetD8_v2(u64 to, u8 byte, u64 bytes) { return memset(on_host(to), byte, bytes), SUCCESS; }
int cuMemAlloc_v2(u64 *address, u64 bytes) { return bytes ? *address = allocate(bytes, DEVICE), SUCCESS : INVALID_VALUE; }
int cuMemAllocHost_v2(u64 *address, u64 bytes) { return *address = allocate(bytes, 0), SUCCESS; }
int cuMemAllocManaged(u64 *address, u64 bytes, u32 flags) { fail("managed memory, which no test asks for"); }
int cuMemFree_v2(u64 address) { return free(on_host(address)), allocation_at(address)->size = 0, SUCCESS; }
int cuMemFreeHost(u64 address) { return cuMemFree_v2(address); }
int cuMemGetInfo_v2(u64 *free, u64 *total) { return *free = *total = 1 << 28, SUCCESS; }

int cuInit(u32 flags) { return SUCCESS; }
int cuGetErrorString(int code, const char **text) { return *text = "an error of the stand-in", SUCCESS; }
int cuDeviceGet(int *device, int number) { return *device = number, SUCCESS; }
int cuDeviceGetName(char *name, int length, int device) { return strncpy(name, "stand-in", length), SUCCESS; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = &pending, SUCCESS; }
int cuCtxSetCurrent(void *context) { return has_context = context == &pending, SUCCESS; }
int cuCtxSetLimit(int limit, u64 value) { return SUCCESS; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  enum { MOST_THREADS_IN_BLOCK = 1, WARP_SIZE = 10, SHARED_ON_REQUEST = 97 };
  int values[] = {[MOST_THREADS_IN_BLOCK] = MOST_THREADS, [WARP_SIZE] = 32, [SHARED_ON_REQUEST] = sizeof dynamic_shared};
  return *value = values[attribute], SUCCESS;
}
