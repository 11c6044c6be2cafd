#include "io.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace runner {
namespace {

// The files that have been read, which no output may replace.
std::vector<struct stat> files_read;

}  // namespace

void fail(const char* format, ...) {
  std::fflush(stdout);
  va_list arguments;
  va_start(arguments, format);
  std::fputs("error: ", stderr);
  std::vfprintf(stderr, format, arguments);
  std::fputc('\n', stderr);
  va_end(arguments);
  // Not exit(): the runtime's threads may still be using what its destructors would free.
  std::_Exit(1);
}

std::string read_file(const std::string& path, const char* role, size_t limit) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0) {
    fail("cannot read %s %s: %s", role, path.c_str(), std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) {
    fail("cannot read %s %s: it is not a file", role, path.c_str());
  }
  files_read.push_back(status);
  std::string content(std::min<size_t>(status.st_size, limit), '\0');
  FILE* file = std::fopen(path.c_str(), "rb");
  if (!file || std::fread(content.data(), 1, content.size(), file) != content.size()) {
    const char* cause = file && std::feof(file) ? "it ends early" : std::strerror(errno);
    fail("cannot read %s %s: %s", role, path.c_str(), cause);
  }
  std::fclose(file);
  return content;
}

void require_no_input(const std::string& path, const char* role) {
  struct stat status;
  if (stat(path.c_str(), &status) != 0) {
    return;
  }
  for (const struct stat& input : files_read) {
    if (input.st_dev == status.st_dev && input.st_ino == status.st_ino) {
      fail("%s %s would overwrite an input; give it another name", role, path.c_str());
    }
  }
}

void write_file(const std::string& path, const char* role, const void* data, size_t size) {
  require_no_input(path, role);
  FILE* file = std::fopen(path.c_str(), "wb");
  if (!file || std::fwrite(data, 1, size, file) != size || std::fclose(file) != 0) {
    fail("cannot write %s %s: %s", role, path.c_str(), std::strerror(errno));
  }
}

std::vector<std::string> split_at_commas(const std::string& list) {
  std::vector<std::string> items;
  for (size_t start = 0; start < list.size(); start += items.back().size() + 1) {
    items.push_back(list.substr(start, list.find(',', start) - start));
  }
  return items;
}

bool ends_with(const std::string& text, const std::string& end) {
  return text.size() >= end.size() && text.compare(text.size() - end.size(), end.size(), end) == 0;
}

}  // namespace runner
