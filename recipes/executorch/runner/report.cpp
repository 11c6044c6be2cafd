#include "report.h"

#include <sys/auxv.h>

#include <cstdio>

#include "io.h"

namespace runner {
namespace {

// getrusage will not do, since its peak includes that of the program which started this one.
std::string peak_bytes() {
  std::string peak = "null";
  if (FILE* status = std::fopen("/proc/self/status", "r")) {
    char line[256];
    unsigned long kilobytes;
    while (std::fgets(line, sizeof line, status)) {
      if (std::sscanf(line, "VmHWM: %lu", &kilobytes) == 1) {
        peak = std::to_string(kilobytes * 1024);
      }
    }
    std::fclose(status);
  }
  return peak;
}

// Returns the features that decide which of KleidiAI's kernels can run.
std::string cpu_features() {
  std::string list;
#ifdef __aarch64__
  // The bits are Linux's. The headers of glibc 2.28 are too old to name them all.
  constexpr struct {
    const char* name;
    unsigned long word;
    int bit;
  } features[] = {{"dotprod", AT_HWCAP, 20},
                  {"i8mm", AT_HWCAP2, 13},
                  {"sme", AT_HWCAP2, 23},
                  {"sme2", AT_HWCAP2, 37}};
  for (const auto& feature : features) {
    if (getauxval(feature.word) >> feature.bit & 1) {
      list += std::string(list.empty() ? "\"" : ", \"") + feature.name + "\"";
    }
  }
#endif
  return "[" + list + "]";
}

}  // namespace

void write_report(const std::string& path) {
  const std::string json =
      "{\"peak\": " + peak_bytes() + ", \"features\": " + cpu_features() + "}\n";
  write_file(path, "the report", json.data(), json.size());
}

}  // namespace runner
