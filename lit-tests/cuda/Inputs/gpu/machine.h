// A GPU for translated PTX. Threads are coroutines that take turns, last first, each until it waits for others.
// Every access is checked: it must be to memory that a device can reach, and must not race with another thread's.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tgmath.h>
#include <ucontext.h>

#define INTEGERS(bits) \
  typedef uint##bits##_t u##bits, unaligned_u##bits __attribute__((aligned(1), may_alias)); \
  typedef int##bits##_t s##bits, unaligned_s##bits __attribute__((aligned(1), may_alias));
INTEGERS(8) INTEGERS(16) INTEGERS(32) INTEGERS(64)

#define FLOATS(bits, T) \
  static T as_f##bits(u64 word) { return (union { u##bits word; T value; }){word}.value; } \
  static u64 of_f##bits(T value) { return (union { T value; u##bits word; }){value}.word; }
FLOATS(32, float) FLOATS(64, double)

static void fail(const char *why) {
  fprintf(stderr, "stand-in GPU: %s\n", why);
  exit(2);
}

static u64 saturate(long double x, int bits, int is_signed) {
  long double most = ldexpl(1, bits - is_signed) - 1, least = is_signed ? -most - 1 : 0;
  return x != x ? 0 : (u64)(__int128)fminl(fmaxl(x, least), most);
}

static u64 field(u64 x, int start, int length, int is_signed) {
  u64 top = x >> start << (64 - length);
  return length == 0 ? 0 : is_signed ? (s64)top >> (64 - length) : top >> (64 - length);
}

static u64 insert(u64 part, u64 whole, int start, int length) {
  u64 mask = ((1ul << length) - 1) << start;
  return (whole & ~mask) | (part << start & mask);
}

static u32 permute(u32 low, u32 high, u32 selector) {
  u32 chosen = 0;
  for (int place = 0; place < 4; place++, selector >>= 4) {
    s8 byte = ((u64)high << 32 | low) >> 8 * (selector & 7);
    chosen |= (u8)(selector & 8 ? byte >> 7 : byte) << 8 * place;
  }
  return chosen;
}

// Threads

enum { MOST_THREADS = 1024, STACK_BYTES = 1 << 17 };
typedef enum { RUNNING, IN_WARP, IN_BLOCK, DONE } State;
typedef struct { const char *name; void (*run)(void **); u8 sizes[128]; } Kernel;
typedef struct { ucontext_t context; State state; u32 mask, offered, received[32], meetings; } Thread;

static Thread threads[MOST_THREADS];
static char stacks[MOST_THREADS][STACK_BYTES];
static ucontext_t scheduler;
static u32 current, thread_count, barriers, fences, blocks_run, launches, counted;
static u32 _tid_x, _tid_y, _tid_z, _ctaid_x, _ctaid_y, _ctaid_z;
static u64 carry, stored;

static void fence(void) { fences = launches; }

static void wait(State state, u32 offered) {
  threads[current].state = state, threads[current].offered = offered;
  swapcontext(&threads[current].context, &scheduler);
}

static u32 meet_in_block(u32 offered) { return wait(IN_BLOCK, offered), counted; }

static const u32 *meet_in_warp(u32 mask, u32 offered) {
  if (!(mask >> current % 32 & 1)) fail("a lane is not in the mask that it names");
  threads[current].mask = mask;
  return wait(IN_WARP, offered), threads[current].received;
}

static u32 ballot(u32 mask, u32 vote) {
  const u32 *votes = meet_in_warp(mask, vote);
  u32 lanes = 0;
  for (int lane = 0; lane < 32; lane++) lanes |= votes[lane] << lane;
  return lanes;
}

// Lets the lanes that `thread` waits for go on, if all of them have come or ended.
static int release_warp(u32 thread) {
  Thread *warp = threads + (thread & ~31);
  u32 mask = threads[thread].mask, offers[32] = {0}, lanes = fmin(32, thread_count - (thread & ~31));
  for (u32 lane = 0; lane < lanes; lane++) {
    if (!(mask >> lane & 1) || warp[lane].state == DONE) continue;
    if (warp[lane].state != IN_WARP || warp[lane].mask != mask) return 0;
    offers[lane] = warp[lane].offered;
  }
  for (u32 lane = 0; lane < lanes; lane++)
    if (mask >> lane & 1 && warp[lane].state == IN_WARP)
      warp[lane].state = RUNNING, warp[lane].meetings++, memcpy(warp[lane].received, offers, sizeof offers);
  return 1;
}

// Returns false when all threads have ended.
static int release_threads(void) {
  int released = 0, waiting = 0;
  for (u32 t = 0; t < thread_count; t++) released |= threads[t].state == IN_WARP && release_warp(t);
  if (released) return 1;
  counted = 0, barriers++;
  for (Thread *t = threads; t < threads + thread_count; t++) {
    if (t->state == IN_WARP) fail("a warp waits for lanes that never come");
    if (t->state == IN_BLOCK) t->state = RUNNING, t->meetings = 0, counted += t->offered, waiting = 1;
  }
  return waiting;
}

// Memory

#define SHARED __attribute__((section("shared"))) static
#define GLOBAL __attribute__((section("global"))) static
extern char __start_shared[], __stop_shared[], __start_global[], __stop_global[];
SHARED __attribute__((used)) _Alignas(256) char dynamic_shared[163 << 10];
GLOBAL __attribute__((used)) char is_never_empty;

// Device memory has this bit in its address, so that the host faults on it.
static const u64 DEVICE = 1ul << 50;
typedef struct { u64 start, size; } Allocation;
static Allocation allocations[4096];

static Allocation *allocation_at(u64 address) {
  for (Allocation *known = allocations; known->start; known++)
    if (address - known->start < known->size) return known;
  return 0;
}

static u64 allocate(u64 size, u64 tag) {
  Allocation *slot = allocations;
  while (slot->size) slot++;
  char *memory = aligned_alloc(256, size + 256);
  memset(memory, 0x7f, size < 1 << 20 ? size : 0);
  return (*slot = (Allocation){(u64)memory | tag, size}).start;
}

typedef enum { READ, WRITE, ATOMIC } Access;
typedef struct { u64 address; u32 launch, block, thread, barriers, meetings; } Visit;
static Visit reads[1 << 16], writes[1 << 16];

static int races(const Visit *earlier, const Visit *now, int is_shared) {
  if (earlier->address != now->address || earlier->launch != now->launch || fences == launches) return 0;
  if (earlier->block != now->block) return !is_shared;
  int warp_has_met = earlier->thread / 32 == now->thread / 32 && earlier->meetings != now->meetings;
  return earlier->thread != now->thread && earlier->barriers == now->barriers && !warp_has_met;
}

static u64 aligned(u64 address, u64 size) {
  if (address % size) fail("misaligned address");
  return address;
}

// Threads that store what is there already do no harm.
static u64 reach(u64 address, u64 size, Access access) {
  char *at = (char *)(address & ~DEVICE);
  int is_shared = at >= __start_shared && at < __stop_shared;
  if (address - (u64)stacks[current] < STACK_BYTES || (at >= __start_global && at < __stop_global)) return address;
  Allocation *within = is_shared ? 0 : allocation_at(address);
  if (!is_shared && (!within || address + size > within->start + within->size)) fail("illegal address");
  if (access == ATOMIC || (access == WRITE && !memcmp(at, &stored, size))) return (u64)at;
  Visit now = {address, launches, blocks_run, current, barriers, threads[current].meetings};
  u64 slot = address * 0x9e3779b97f4a7c15 >> 48;
  if (races(writes + slot, &now, is_shared) || (access == WRITE && races(reads + slot, &now, is_shared))) fail("data race");
  (access == WRITE ? writes : reads)[slot] = now;
  return (u64)at;
}

// The driver's own device functions. Each parameter is the address of an argument.

static void call_malloc(void *result, void *size) { *(u64 *)result = allocate(*(u64 *)size, DEVICE); }
static void call_free(void *result, void *address) { allocation_at(*(u64 *)address)->size = 0; }
static void call___assertfail(void *result, void *text, void *file, void *line, void *function, void *unit) {
  fail(*(char **)text);
}

static void call_vprintf(void *result, void *format, void *arguments) {
  char *next = *(char **)arguments, part[256];
  for (char *rest = *(char **)format; *rest;) {
    int is_conversion = *rest == '%', length = is_conversion ? strcspn(rest + 1, "cdefgisux%") + 2 : strcspn(rest, "%");
    snprintf(part, length + 1, "%s", rest), rest += length;
    int size = !is_conversion || rest[-1] == '%' ? 0 : strpbrk(part, "efgslz") ? 8 : 4;
    u64 value = 0;
    if (size) next += -(u64)next % size, memcpy(&value, next, size), next += size;
    size && strchr("efg", rest[-1]) ? printf(part, as_f64(value)) : printf(part, value);
  }
}
