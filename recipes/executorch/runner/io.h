// Files, and the one way in which the runner fails.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace runner {

// Prints "error: " and the message, and exits with status 1.
[[noreturn]] void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

// Returns a file's content, or at most its first `limit` bytes. `role` says what the file is to
// the user, as in "the model".
std::string read_file(const std::string& path, const char* role, size_t limit = -1);

// Fails if writing to `path` would overwrite a file that the runner has read.
void require_no_input(const std::string& path, const char* role);

void write_file(const std::string& path, const char* role, const void* data, size_t size);

std::vector<std::string> split_at_commas(const std::string& list);

bool ends_with(const std::string& text, const std::string& end);

}  // namespace runner
