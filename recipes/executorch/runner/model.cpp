#include "model.h"

#include <executorch/runtime/backend/interface.h>

#include <cstring>

#include "io.h"

namespace runner {
namespace {

using executorch::extension::FileDataLoader;

const char* cause(et::Error error) {
  switch (error) {
    case et::Error::InvalidProgram:
    case et::Error::EndOfMethod: return "the file is damaged or cut short";
    case et::Error::InvalidExternalData:
      return "the weights in --data_path are damaged, missing or another model's";
    case et::Error::OperatorMissing:
      return "it uses an operator that this runner does not have; name its library with "
             "--operator_library";
    case et::Error::DelegateInvalidCompatibility:
      return "it was exported for another version of its backend";
    case et::Error::MemoryAllocationFailed:
    case et::Error::DelegateMemoryAllocationFailed: return "there is not enough memory";
    default: return et::to_string(error);
  }
}

// Two letters at offset 4 give the format: "ET" for .pte, "BP" for .bpte and "FT" for .ptd.
bool has_format(const std::string& path, const char* role, const char* letters) {
  const std::string head = read_file(path, role, 8);
  return head.size() == 8 && head.compare(4, 2, letters) == 0;
}

void require_backends(const et::MethodMeta& meta, const std::string& path) {
  for (size_t index = 0; index < meta.num_backends(); ++index) {
    const char* name = require(meta.get_backend_name(index), "load " + path);
    if (et::get_backend_class(name)) {
      continue;
    }
    const char* remedy = "export it for XNNPACK";
    if (std::strcmp(name, "QnnBackend") == 0) {
      remedy = "build executorch with `--arch x86_64 -o qnn=true`, or executorch-qnn for a phone";
    }
    fail("%s was exported for %s, which this runner does not have; %s", path.c_str(), name, remedy);
  }
}

}  // namespace

void require(et::Error error, const std::string& action) {
  if (error != et::Error::Ok) {
    fail("cannot %s: %s", action.c_str(), cause(error));
  }
}

Model::Model(const std::string& path, const std::string& data_path, const std::string& method_name,
             et::EventTracer* tracer) {
  program_.emplace(
      require(et::Program::load(open_program(path), et::Program::Verification::InternalConsistency),
              "load " + path));
  if (!data_path.empty()) {
    if (!has_format(data_path, "the data", "FT")) {
      fail("the data %s is not an ExecuTorch .ptd file", data_path.c_str());
    }
    data_file_.emplace(require(FileDataLoader::from(data_path.c_str()), "open " + data_path));
    data_.emplace(
        require(executorch::extension::FlatTensorDataMap::load(&*data_file_), "load " + data_path));
  }
  const char* name = choose_method(method_name, path);
  const et::MethodMeta meta = require(program_->method_meta(name), "load " + path);
  require_backends(meta, path);

  for (size_t index = 0; index < meta.num_memory_planned_buffers(); ++index) {
    const size_t size = require(meta.memory_planned_buffer_size(index), "load " + path);
    arenas_.emplace_back(allocate(size), size);
  }
  planned_.emplace(et::Span<et::Span<uint8_t>>(arenas_.data(), arenas_.size()));
  memory_.emplace(&allocator_, &*planned_, &scratch_);
  et::Result<et::Method> method =
      program_->load_method(name, &*memory_, tracer, data_ ? &*data_ : nullptr);
  if (!data_ && (method.error() == et::Error::InvalidState ||
                 method.error() == et::Error::InvalidExternalData)) {
    fail("cannot load %s: it lacks its weights; name their .ptd file with --data_path",
         path.c_str());
  }
  method_.emplace(require(std::move(method), "load " + path));
  place_outputs(meta);
}

et::DataLoader* Model::open_program(const std::string& path) {
  if (has_format(path, "the model", "BP")) {
    bundled_.emplace(path);
    // The runtime needs a program to be aligned, which it is not within a string.
    const std::string_view program = bundled_->program();
    void* aligned = std::memcpy(allocate(program.size()), program.data(), program.size());
    return &buffer_.emplace(aligned, program.size());
  }
  if (!has_format(path, "the model", "ET")) {
    fail("the model %s is not an ExecuTorch .pte file", path.c_str());
  }
  return &file_.emplace(require(FileDataLoader::from(path.c_str()), "open " + path));
}

uint8_t* Model::allocate(size_t size) {
  // XNNPACK's kernels read a little past the end of a tensor.
  constexpr size_t slack = 128;
  void* memory = size < SIZE_MAX - slack ? allocator_.allocate(size + slack, 64) : nullptr;
  if (!memory) {
    fail("cannot allocate the %zu bytes that the model asks for", size);
  }
  return static_cast<uint8_t*>(std::memset(memory, 0, size + slack));
}

const char* Model::choose_method(const std::string& wanted, const std::string& path) const {
  std::string names;
  for (size_t index = 0; index < program_->num_methods(); ++index) {
    const char* name = require(program_->get_method_name(index), "load " + path);
    if (wanted.empty() || wanted == name) {
      return name;
    }
    names.append(" ").append(name);
  }
  fail("%s has no method `%s`; it has:%s", path.c_str(), wanted.c_str(),
       names.empty() ? " none" : names.c_str());
}

// A model may be exported with no room for its outputs, which the caller must then give.
void Model::place_outputs(const et::MethodMeta& meta) {
  for (size_t index = 0; index < meta.num_outputs(); ++index) {
    const et::EValue& output = method_->get_output(index);
    if (output.isTensor() && !output.toTensor().const_data_ptr() && output.toTensor().nbytes()) {
      const size_t size = output.toTensor().nbytes();
      require(method_->set_output_data_ptr(allocate(size), size, index),
              "place output " + std::to_string(index));
    }
  }
}

}  // namespace runner
