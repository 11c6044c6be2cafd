// This library is preloaded into a program, and writes down the call stack if the program crashes.
//
// Each line of the report is a frame: an address within an ELF file, and that file's path, which is
// empty for the program itself. The program then dies of its signal as it would have anyway.
//
// It links to nothing but the C library, or it would supply symbols that a bundle lacks on a real
// device. It allocates no memory, since a damaged heap is a common cause of a crash.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#define REPORT_VARIABLE "BUILDCTL_CRASH_REPORT"
#define MAX_FRAMES 64

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
static char report_path[PATH_MAX];
static char signal_stack[256 * 1024];
static char is_crashing;

struct location {
  uintptr_t address;
  const char *file;
};

struct walk {
  int report;
  int frames;
};

static int search_file(struct dl_phdr_info *file, size_t size, void *data) {
  struct location *location = data;
  uintptr_t address = location->address - file->dlpi_addr;
  for (int i = 0; i < file->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
    if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz) {
      *location = (struct location){address, file->dlpi_name};
      return 1;
    }
  }
  return 0;
}

// Finds the loaded file that holds an address. If none does, the location's file is NULL.
static struct location locate(uintptr_t address) {
  struct location location = {address, NULL};
  dl_iterate_phdr(search_file, &location);
  return location;
}

static void write_frame(int report, uintptr_t address) {
  struct location location = locate(address);
  char digits[17];
  for (int i = 0; i < 16; i++) {
    digits[15 - i] = "0123456789abcdef"[(location.address >> 4 * i) & 15];
  }
  digits[16] = ' ';
  const char *file = location.file ? location.file : "?";
  write(report, digits, sizeof digits);
  write(report, file, strlen(file));
  write(report, "\n", 1);
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data) {
  struct walk *walk = data;
  int was_interrupted;
  uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);
  // The frames before the one that the signal interrupted are this library's own.
  if (address == 0 || (walk->frames == 0 && !was_interrupted)) return _URC_NO_REASON;
  // A return address lies after the call, and may belong to the next line.
  write_frame(walk->report, was_interrupted ? address : address - 1);
  return ++walk->frames < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// After a call through a bad pointer there is no code to unwind from, so this goes to the caller.
static void undo_bad_call(int report, mcontext_t *registers) {
#ifdef __aarch64__
  if (locate(registers->pc).file) return;
  write_frame(report, registers->pc);
  if (locate(registers->regs[30]).file) registers->pc = registers->regs[30] - 4;
#else
  greg_t *general = registers->gregs;
  if (locate(general[REG_RIP]).file) return;
  write_frame(report, general[REG_RIP]);
  greg_t return_address = *(greg_t *)general[REG_RSP];
  if (!locate(return_address).file) return;
  general[REG_RIP] = return_address - 1;
  general[REG_RSP] += sizeof return_address;
#endif
}

static void unwind(ucontext_t *context) {
  struct walk walk = {open(report_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), 0};
  if (walk.report < 0) return;
  mcontext_t registers = context->uc_mcontext;
  undo_bad_call(walk.report, &context->uc_mcontext);
  _Unwind_Backtrace(visit_frame, &walk);
  context->uc_mcontext = registers;
  close(walk.report);
}

static void on_crash(int number, siginfo_t *info, void *context) {
  // Of threads that crash together, the first reports and ends the process.
  while (__atomic_test_and_set(&is_crashing, __ATOMIC_SEQ_CST)) pause();
  unwind(context);
  signal(number, SIG_DFL);
  raise(number);
}

// The program and its children see the environment as the user gave it.
static void restore_environment(void) {
  unsetenv(REPORT_VARIABLE);
  char *preload = getenv("LD_PRELOAD");
  char *own_entry = preload ? strrchr(preload, ':') : NULL;
  if (own_entry) {
    *own_entry = '\0';
  } else {
    unsetenv("LD_PRELOAD");
  }
}

__attribute__((constructor)) static void install(void) {
  const char *path = getenv(REPORT_VARIABLE);
  if (!path) return;
  strncpy(report_path, path, sizeof report_path - 1);
  restore_environment();

  // A stack of its own lets the handler run when the main thread's has overflowed.
  stack_t stack;
  if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE) {
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  }
  struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
  sigfillset(&action.sa_mask);
  for (size_t i = 0; i < sizeof crash_signals / sizeof *crash_signals; i++) {
    // A handler that is there already, such as a sanitizer's, stays.
    struct sigaction present;
    sigaction(crash_signals[i], NULL, &present);
    if (present.sa_handler == SIG_DFL) sigaction(crash_signals[i], &action, NULL);
  }
}
