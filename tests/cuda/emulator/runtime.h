/* What a translated kernel runs on: checked memory, and one fibre for each thread of a block.
   The translator defines SHARED_BYTES, ACCESSES, TABLES and SYNCHRONISES (1 for blocks, 2 for
   warps too), and then `entry`. */
#include <fenv.h>
#include <math.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

typedef uint64_t u64; typedef uint32_t u32; typedef uint16_t u16; typedef uint8_t u8;
typedef int64_t s64; typedef int32_t s32; typedef int16_t s16; typedef int8_t s8;
typedef double f64; typedef float f32; typedef _Float16 f16;

#define BITS(F, U) \
  static inline F as_##F(u64 bits) { U u = bits; F f; memcpy(&f, &u, sizeof f); return f; } \
  static inline u64 of_##F(F f) { U u; memcpy(&u, &f, sizeof f); return u; }
BITS(f64, u64) BITS(f32, u32) BITS(f16, u16)

static inline u64 saturate(f64 x, f64 low, f64 high, u64 lowest, u64 highest) {
  return x != x ? 0 : x <= low ? lowest : x >= high ? highest : x < 0 ? (u64)(s64)x : (u64)x;
}

/* As program.py declares them. */
enum { NONE, GLOBAL_ACCESS, SHARED_ACCESS, SHARED_RACE, DIVERGENT_BARRIER, DIVERGENT_WARP, TRAP };
enum { STACK_BYTES = 33024 };
typedef struct {
  u32 grid[3], block[3];
  void **parameters;
  u64 *ranges, range_count;
  u8 *stacks;
  u64 seed, fault, address, faulty_block, faulty_thread, float64_operations, bytes;
} Launch;

static Launch launch;
static u32 block_index[3], thread;
static u64 block_number;
static void entry(u32 x, u32 y, u32 z);

static u64 __attribute__((noinline)) fail(int fault, u64 address) {
  static u64 harmless[4];
  if (!launch.fault) {
    launch.fault = fault, launch.address = address;
    launch.faulty_block = block_number, launch.faulty_thread = thread;
  }
  return (u64)harmless;
}

/* Global memory: only the arrays that were passed to this launch. */

static int __attribute__((noinline)) find_range(u64 address, u64 bytes, u64 *found) {
  for (u64 *range = launch.ranges; range < launch.ranges + 2 * launch.range_count; range += 2)
    if (address >= range[0] && address + bytes <= range[1])
      return found[0] = range[0], found[1] = range[1], 1;
  extern char __ehdr_start[], _end[]; /* The tables of NVIDIA's sine are in this library. */
  return TABLES && address >= (u64)__ehdr_start && address < (u64)_end;
}

/* Each instruction remembers the range that it used last. */
static u64 last_ranges[2 * ACCESSES + 2];

static inline u64 global_address(u64 address, u64 bytes, int instruction) {
  u64 *last = last_ranges + 2 * instruction;
  int inside = address >= last[0] && address + bytes <= last[1] || find_range(address, bytes, last);
  launch.bytes += bytes;
  return inside && address % bytes == 0 ? address : fail(GLOBAL_ACCESS, address);
}

/* Shared memory: two threads may meet at a place only to read it, or across a barrier. */

enum { READ, WRITE, ATOMIC };
typedef struct { u64 time; u32 thread; } Visit;
static struct { Visit written, first_read, last_read; } visits[SHARED_BYTES + 1];
static u8 *shared;
static u64 now = 1, block_met, warp_met[32];

static inline int races(Visit visit) {
  int same_warp = visit.thread / 32 == thread / 32;
  return visit.thread != thread && visit.time >= (same_warp ? warp_met[thread / 32] : block_met);
}

static u64 shared_address(u64 address, u64 bytes, int access) {
  u64 offset = address - (u64)shared;
  if (offset >= SHARED_BYTES || offset + bytes > SHARED_BYTES || offset % bytes)
    return fail(SHARED_ACCESS, offset);
  typeof(&visits[0]) place = visits + offset;
  Visit visit = {now, thread};
  if (races(place->written) || access == WRITE && (races(place->first_read) || races(place->last_read)))
    fail(SHARED_RACE, offset);
  if (access == WRITE) place->written = visit;
  else if (place->first_read.time < block_met) place->first_read = visit;
  else if (place->first_read.thread != thread) place->last_read = visit;
  return address;
}

static u64 generic_address(u64 address, u64 bytes, int access, int instruction) {
  if (address - (u64)shared < 65536) return shared_address(address, bytes, access);
  if (address - (u64)__builtin_frame_address(0) < STACK_BYTES) return address;
  return global_address(address, bytes, instruction);
}

/* Fibres: a thread runs alone until it ends, or waits for its block or its warp. */

void switch_stack(void **from, void *to);
__asm__(".text\n.local switch_stack\nswitch_stack:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n");

enum { ENDED = -1, READY, AT_WARP }; /* Higher states name a barrier of the block. */
static void *scheduler, *stack[1024];
static int state[1024];
static u32 thread_count, masks[1024], votes, counted_votes;
static u64 offered[1024], exchanged[1024];

/* Threads hand on to each other, which the processor predicts far better than a scheduler. */
static u32 queue[32], queued;

static inline void switch_to_next(void **from) {
  switch_stack(from, queued ? stack[thread = queue[--queued]] : scheduler);
}

static inline void wait_in(int new_state) {
  state[thread] = new_state;
  switch_to_next(&stack[thread]);
}

/* Returns the number of threads that voted yes. */
static inline u32 barrier(int which, int vote) {
  votes += vote;
  wait_in(AT_WARP + which);
  return counted_votes;
}

/* Returns what each lane of the warp has offered. */
static u64 *exchange(u32 mask, u64 value) {
  masks[thread] = mask, offered[thread] = value;
  wait_in(AT_WARP);
  return exchanged + (thread & ~31);
}

static u32 lanes_that_offer(u32 mask, u64 mine, u64 wanted) {
  u64 *values = exchange(mask, mine);
  u32 found = 0, first = thread & ~31;
  for (int lane = 0; lane < 32 && first + lane < thread_count; lane++)
    found |= (u32)(state[first + lane] != ENDED && values[lane] == wanted) << lane;
  return found & mask;
}

/* Let go the lanes whose whole mask has arrived. */
static int release_lanes(u32 first, u32 lanes) {
  u32 arrived = 0, released = 0;
  for (u32 lane = 0; lane < 32; lane++)
    if (lane >= lanes || state[first + lane] == AT_WARP || state[first + lane] == ENDED)
      arrived |= 1u << lane;
  for (u32 t = first; t < first + lanes; t++)
    if (state[t] == AT_WARP && !(masks[t] & ~arrived))
      state[t] = READY, exchanged[t] = offered[t], released = 1;
  if (released) warp_met[first / 32] = ++now;
  return released;
}

static u32 random_below(u32 limit) {
  launch.seed = launch.seed * 6364136223846793005ULL + 1442695040888963407ULL;
  return (launch.seed >> 33) % limit;
}

/* Visits 0 to count - 1 from a random start, up or down. */
#define IN_ANY_ORDER(i, count) \
  for (u64 left = count, i = random_below(count), step = random_below(2) ? 1 : count - 1; left--; \
       i += step, i -= i >= count ? count : 0)

static void run_thread(void) {
  u32 *block = launch.block;
  entry(thread % block[0], thread / block[0] % block[1], thread / block[0] / block[1]);
}

static void fibre(void) { run_thread(), wait_in(ENDED); }

static void run_block(void) {
  u32 warps = (thread_count + 31) / 32;
  memset(shared, 0xff, SHARED_BYTES);
  for (u32 t = 0; t < thread_count; t++) {
    void **top = (void **)(launch.stacks + (t + 1) * STACK_BYTES) - 2;
    *top = fibre, stack[t] = top - 6;
  }
  do {
    block_met = ++now, counted_votes = votes, votes = 0;
    memset(state, READY, thread_count * sizeof *state);
    IN_ANY_ORDER(warp, warps) {
      u32 first = 32 * warp, lanes = thread_count - first < 32 ? thread_count - first : 32;
      warp_met[warp] = block_met;
      do {
        IN_ANY_ORDER(lane, lanes)
          if (state[first + lane] == READY) queue[queued++] = first + lane;
        switch_to_next(&scheduler);
      } while (SYNCHRONISES > 1 && release_lanes(first, lanes));
    }
    for (thread = 0; thread < thread_count; thread++)
      if (state[thread] == AT_WARP) fail(DIVERGENT_WARP, 0);
      else if (state[thread] != state[0]) fail(DIVERGENT_BARRIER, 0);
  } while (state[0] != ENDED && !launch.fault);
}

void run(Launch *given) {
  if (!shared) shared = mmap(0, 65536, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  launch = *given;
  memset(last_ranges, 0, sizeof last_ranges);
  u32 *grid = launch.grid;
  u64 blocks = (u64)grid[0] * grid[1] * grid[2];
  thread_count = launch.block[0] * launch.block[1] * launch.block[2];
  IN_ANY_ORDER(b, blocks) {
    if (launch.fault) break;
    block_number = b;
    block_index[0] = b % grid[0], block_index[1] = b / grid[0] % grid[1];
    block_index[2] = b / grid[0] / grid[1];
    if (SYNCHRONISES || SHARED_BYTES) run_block();
    else IN_ANY_ORDER(t, thread_count) thread = t, run_thread();
  }
  *given = launch;
}
