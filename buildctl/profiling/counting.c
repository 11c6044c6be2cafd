// A plug-in for qemu's user mode that turns an aarch64 program's clocks into an instruction count.
//
// Every clock_gettime answers with the instructions run so far, one to a microsecond, so whatever
// the program times comes out in instructions. The plug-in also notes the program's peak memory,
// which the kernel cannot tell from qemu's own.
//
// counting.py defines GUEST_BASE and GUEST_SIZE, the range in which qemu keeps the program's
// memory.

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// conda-forge's qemu has no header for plug-ins, so this declares what is used of version 4.
int qemu_plugin_version = 4;
typedef struct {
  void* scoreboard;
  size_t offset;
} Counter;
void* qemu_plugin_scoreboard_new(size_t element_size);
uint64_t qemu_plugin_u64_sum(Counter counter);
size_t qemu_plugin_tb_n_insns(const void* block);
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(void* block, int operation, Counter counter,
                                                       uint64_t operand);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*callback)(uint64_t, void*));
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id,
                                          void (*callback)(uint64_t, unsigned, int64_t, uint64_t,
                                                           uint64_t, uint64_t, uint64_t, uint64_t,
                                                           uint64_t, uint64_t, uint64_t));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, void (*callback)(uint64_t, unsigned,
                                                                            int64_t, int64_t));
enum { INLINE_ADD = 0 };

// These are the numbers of system calls on aarch64.
enum { EXIT_GROUP = 94, CLOCK_GETTIME = 113, BRK = 214, MUNMAP = 215, MADVISE = 233 };

static Counter instructions;
static __thread uint64_t time_address;
static pthread_mutex_t peak_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t peak;
static char peak_path[256];

// Returns the bytes of the program's memory that are resident now.
static uint64_t resident_bytes(void) {
  FILE* mappings = fopen("/proc/self/smaps", "r");
  if (!mappings) {
    return 0;
  }
  char line[8192];
  uint64_t total = 0, start = 0, first, last, kilobytes;
  while (fgets(line, sizeof line, mappings)) {
    if (strchr(line, '-') && sscanf(line, "%" SCNx64 "-%" SCNx64, &first, &last) == 2) {
      start = first;
    } else if (start - GUEST_BASE < GUEST_SIZE && sscanf(line, "Rss: %" SCNu64, &kilobytes) == 1) {
      total += kilobytes * 1024;
    }
  }
  fclose(mappings);
  return total;
}

// Returns the resident bytes of qemu and the program together, which are quick to ask for.
static uint64_t process_bytes(void) {
  uint64_t pages = UINT32_MAX;
  FILE* statistics = fopen("/proc/self/statm", "r");
  if (statistics) {
    fscanf(statistics, "%*u %" SCNu64, &pages);
    fclose(statistics);
  }
  return pages * sysconf(_SC_PAGESIZE);
}

static void update_peak(void) {
  // qemu's own part hardly ever shrinks, so its last value shows whether a new peak is possible.
  static uint64_t emulator_bytes;
  pthread_mutex_lock(&peak_lock);
  const uint64_t together = process_bytes();
  if (together > peak + emulator_bytes) {
    const uint64_t resident = resident_bytes();
    emulator_bytes = together > resident ? together - resident : 0;
    peak = resident > peak ? resident : peak;
  }
  pthread_mutex_unlock(&peak_lock);
}

static void write_peak(void) {
  FILE* file = fopen(peak_path, "w");
  if (file) {
    fprintf(file, "%" PRIu64 "\n", peak);
    fclose(file);
  }
}

static void on_translation(uint64_t id, void* block) {
  const size_t count = qemu_plugin_tb_n_insns(block);
  qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(block, INLINE_ADD, instructions, count);
}

static void on_call(uint64_t id, unsigned cpu, int64_t call, uint64_t a1, uint64_t a2, uint64_t a3,
                    uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7, uint64_t a8) {
  if (call == CLOCK_GETTIME) {
    time_address = a2;
  }
  // Memory is at a peak only just before some of it is given back.
  if (call == MUNMAP || call == BRK || call == MADVISE || call == EXIT_GROUP) {
    update_peak();
  }
  if (call == EXIT_GROUP) {
    write_peak();
  }
}

static void on_return(uint64_t id, unsigned cpu, int64_t call, int64_t result) {
  // A call that succeeded has just written to this address, so it is valid.
  if (call == CLOCK_GETTIME && result == 0) {
    const uint64_t count = qemu_plugin_u64_sum(instructions);
    const uint64_t time[2] = {count / 1000000, count % 1000000 * 1000};
    memcpy((void*)(GUEST_BASE + time_address), time, sizeof time);
  }
}

// The one argument is `peak=FILE`.
int qemu_plugin_install(uint64_t id, const void* information, int argc, char** argv) {
  if (argc != 1 || sscanf(argv[0], "peak=%255s", peak_path) != 1) {
    return -1;
  }
  instructions.scoreboard = qemu_plugin_scoreboard_new(sizeof(uint64_t));
  qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(id, on_call);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, on_return);
  return 0;
}
