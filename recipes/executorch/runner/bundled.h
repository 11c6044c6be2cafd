// A bundled program (.bpte): a model together with test cases for its methods.
//
// The wheel has no reader for it, so this one follows ExecuTorch's bundled_program_schema.fbs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tensors.h"

namespace runner {

// The tensors among the inputs and the expected outputs of one test case.
struct TestCase {
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

class BundledProgram {
 public:
  explicit BundledProgram(const std::string& path);

  // Returns the content of the .pte file within.
  std::string_view program() const;

  TestCase test_case(const std::string& method, size_t number) const;

 private:
  // These read the flatbuffer. A table is given by its position, and a field by its number.
  std::string_view bytes(size_t position, size_t count) const;
  template <typename T>
  T scalar(size_t position) const;
  size_t follow(size_t position) const;
  size_t field(size_t table, size_t number) const;
  std::string_view vector(size_t table, size_t number, size_t width) const;
  std::vector<size_t> tables(size_t table, size_t number) const;
  std::vector<Array> tensors(size_t table, size_t number) const;

  std::string path_;
  std::string content_;
};

}  // namespace runner
