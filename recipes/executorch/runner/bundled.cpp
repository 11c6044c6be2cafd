#include "bundled.h"

#include <algorithm>
#include <cstring>

#include "io.h"

namespace runner {
namespace {

// These are the numbers of the fields in the schema's tables.
enum { root_suites = 1, root_program = 2 };
enum { suite_method = 0, suite_cases = 1 };
enum { case_inputs = 0, case_outputs = 1 };
enum { value_kind = 0, value_content = 1 };
enum { tensor_type = 0, tensor_sizes = 1, tensor_data = 2, tensor_dim_order = 3 };

constexpr uint8_t kind_tensor = 1;

}  // namespace

BundledProgram::BundledProgram(const std::string& path)
    : path_(path), content_(read_file(path, "the model")) {}

std::string_view BundledProgram::program() const { return vector(follow(0), root_program, 1); }

TestCase BundledProgram::test_case(const std::string& method, size_t number) const {
  for (size_t suite : tables(follow(0), root_suites)) {
    if (vector(suite, suite_method, 1) != method) {
      continue;
    }
    const std::vector<size_t> cases = tables(suite, suite_cases);
    if (number >= cases.size()) {
      fail("%s has %zu test case(s) for `%s`, counted from 0", path_.c_str(), cases.size(),
           method.c_str());
    }
    return {tensors(cases[number], case_inputs), tensors(cases[number], case_outputs)};
  }
  return {};
}

std::string_view BundledProgram::bytes(size_t position, size_t count) const {
  if (position > content_.size() || count > content_.size() - position) {
    fail("cannot load %s: the file is damaged or cut short", path_.c_str());
  }
  return std::string_view(content_).substr(position, count);
}

template <typename T>
T BundledProgram::scalar(size_t position) const {
  T value;
  std::memcpy(&value, bytes(position, sizeof value).data(), sizeof value);
  return value;
}

size_t BundledProgram::follow(size_t position) const {
  return position + scalar<uint32_t>(position);
}

// Returns the field's position, or 0 if it is absent.
size_t BundledProgram::field(size_t table, size_t number) const {
  const size_t layout = table - scalar<int32_t>(table);
  const size_t entry = 4 + 2 * number;
  if (entry >= scalar<uint16_t>(layout)) {
    return 0;
  }
  const size_t offset = scalar<uint16_t>(layout + entry);
  return offset ? table + offset : 0;
}

std::string_view BundledProgram::vector(size_t table, size_t number, size_t width) const {
  const size_t position = field(table, number);
  if (!position) {
    return bytes(0, 0);
  }
  const size_t start = follow(position);
  return bytes(start + 4, scalar<uint32_t>(start) * width);
}

std::vector<size_t> BundledProgram::tables(size_t table, size_t number) const {
  const std::string_view offsets = vector(table, number, 4);
  std::vector<size_t> positions;
  for (size_t place = 0; place < offsets.size(); place += 4) {
    positions.push_back(follow(offsets.data() - content_.data() + place));
  }
  return positions;
}

std::vector<Array> BundledProgram::tensors(size_t table, size_t number) const {
  std::vector<Array> arrays;
  for (size_t value : tables(table, number)) {
    const size_t kind = field(value, value_kind);
    if (!kind || scalar<uint8_t>(kind) != kind_tensor) {
      continue;
    }
    const size_t tensor = follow(field(value, value_content));
    const size_t type = field(tensor, tensor_type);
    const std::string_view sizes = vector(tensor, tensor_sizes, 4);
    Array& array = arrays.emplace_back();
    array.dtype = static_cast<ScalarType>(type ? scalar<int8_t>(type) : 0);
    array.shape.resize(sizes.size() / 4);
    sizes.copy(reinterpret_cast<char*>(array.shape.data()), sizes.size());
    array.data = vector(tensor, tensor_data, 1);
    if (!find_dtype(array.dtype) || !is_whole(array)) {
      fail("cannot load %s: a tensor of its test case is damaged", path_.c_str());
    }
    const std::string_view order = vector(tensor, tensor_dim_order, 1);
    if (!std::is_sorted(order.begin(), order.end())) {
      fail("the test case in %s has a channels-last tensor; give the inputs with --inputs",
           path_.c_str());
    }
  }
  return arrays;
}

}  // namespace runner
