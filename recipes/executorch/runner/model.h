// One method of a .pte or .bpte file, loaded, with all the memory that it runs in.
#pragma once

#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/flat_tensor/flat_tensor_data_map.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/runtime/executor/method.h>
#include <executorch/runtime/executor/program.h>

#include <optional>
#include <string>
#include <vector>

#include "bundled.h"

namespace runner {

namespace et = executorch::runtime;

// Fails with "cannot ACTION: CAUSE" unless the error is Ok.
void require(et::Error error, const std::string& action);

template <typename T>
T require(et::Result<T> result, const std::string& action) {
  require(result.error(), action);
  return std::move(result.get());
}

class Model {
 public:
  // An empty `data_path` means no .ptd file, and an empty `method_name` the first method.
  Model(const std::string& path, const std::string& data_path, const std::string& method_name,
        et::EventTracer* tracer);

  et::Method& method() { return *method_; }

  // The test cases that came with the model, if it is a bundled program.
  const std::optional<BundledProgram>& bundled() const { return bundled_; }

  // Zeroed memory that lives as long as the model.
  uint8_t* allocate(size_t size);

 private:
  et::DataLoader* open_program(const std::string& path);
  const char* choose_method(const std::string& wanted, const std::string& path) const;
  void place_outputs(const et::MethodMeta& meta);

  executorch::extension::MallocMemoryAllocator allocator_, scratch_;
  std::optional<BundledProgram> bundled_;
  std::optional<executorch::extension::BufferDataLoader> buffer_;
  std::optional<executorch::extension::FileDataLoader> file_;
  std::optional<et::Program> program_;
  std::optional<executorch::extension::FileDataLoader> data_file_;
  std::optional<executorch::extension::FlatTensorDataMap> data_;
  std::vector<et::Span<uint8_t>> arenas_;
  std::optional<et::HierarchicalAllocator> planned_;
  std::optional<et::MemoryManager> memory_;
  std::optional<et::Method> method_;
};

}  // namespace runner
