#include "npy.h"

#include <cctype>
#include <cstdlib>
#include <cstring>

#include "io.h"

namespace runner {
namespace {

// After it come two bytes of version, the header's length, and the header, a Python dictionary.
constexpr char npy_magic[] = "\x93NUMPY";

// Returns what follows a key in the header, between the two delimiters.
std::string header_value(const std::string& header, const char* key, char opening, char closing) {
  const size_t start = header.find(opening, header.find(':', header.find(key)));
  if (start == std::string::npos) {
    return "?";
  }
  return header.substr(start + 1, header.find(closing, start + 1) - start - 1);
}

ScalarType parse_dtype(const std::string& code, const std::string& path) {
  for (const Dtype& dtype : dtypes) {
    if (code == std::string("<") + dtype.npy || code == std::string("|") + dtype.npy) {
      return dtype.type;
    }
  }
  fail("%s has the type %s, which is no little-endian number", path.c_str(), code.c_str());
}

// A size that is no number, or too large, becomes -1.
Shape parse_shape(const std::string& sizes) {
  Shape shape;
  for (const std::string& item : split_at_commas(sizes)) {
    char* end;
    const unsigned long size = std::strtoul(item.c_str(), &end, 10);
    shape.push_back(*end || size > INT32_MAX ? -1 : size);
  }
  return shape;
}

}  // namespace

bool is_npy(const std::string& content) {
  return content.size() >= 12 && content.compare(0, 6, npy_magic) == 0;
}

Array from_npy(const std::string& content, const std::string& path) {
  const size_t length_bytes = content[6] == 1 ? 2 : 4;
  const size_t header_start = 8 + length_bytes;
  uint32_t header_length = 0;
  std::memcpy(&header_length, &content[8], length_bytes);
  if (header_length > content.size() - header_start) {
    fail("%s is a damaged .npy file", path.c_str());
  }
  const std::string header = content.substr(header_start, header_length);
  if (header_value(header, "'fortran_order'", ' ', ',') == "True") {
    fail("%s is in Fortran order; save it with numpy.ascontiguousarray", path.c_str());
  }
  const Array array{parse_dtype(header_value(header, "'descr'", '\'', '\''), path),
                    parse_shape(header_value(header, "'shape'", '(', ')')),
                    content.substr(header_start + header_length)};
  if (!is_whole(array)) {
    fail("%s is a damaged .npy file", path.c_str());
  }
  return array;
}

std::string to_npy(const Array& array) {
  const std::string sizes = sizes_text(array.shape) + (array.shape.size() == 1 ? "," : "");
  std::string header = std::string("{'descr': '<") + find_dtype(array.dtype)->npy +
                       "', 'fortran_order': False, 'shape': (" + sizes + "), }";
  // The data starts at a multiple of 64 bytes.
  header.append(63 - (10 + header.size()) % 64, ' ').push_back('\n');
  const char version_and_length[] = {1, 0, char(header.size() & 0xff), char(header.size() >> 8)};
  return npy_magic + std::string(version_and_length, 4) + header + array.data;
}

}  // namespace runner
