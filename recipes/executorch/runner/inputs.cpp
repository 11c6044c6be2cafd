#include "inputs.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "io.h"
#include "npy.h"
#include "tensors.h"

namespace runner {
namespace {

bool is_dynamic(const Tensor& tensor) {
  return tensor.unsafeGetTensorImpl()->shape_dynamism() != et::TensorShapeDynamism::STATIC;
}

// Until a method has run, the shape of a dynamic input is its upper bound.
std::string describe_wanted(const Tensor& like) {
  return describe(like.scalar_type(), shape_of(like)) + (is_dynamic(like) ? " or smaller" : "");
}

void require_fit(const Array& array, const std::string& name, const Tensor& like, size_t index) {
  const Shape bounds = shape_of(like);
  bool fits = array.dtype == like.scalar_type() && array.shape.size() == bounds.size();
  for (size_t dimension = 0; fits && dimension < bounds.size(); ++dimension) {
    const int32_t size = array.shape[dimension];
    fits = is_dynamic(like) ? size <= bounds[dimension] : size == bounds[dimension];
  }
  if (!fits) {
    fail("%s is %s, but input %zu is %s", name.c_str(), describe(array.dtype, array.shape).c_str(),
         index, describe_wanted(like).c_str());
  }
}

// A raw file has no shape, and a model does not say which of its dimensions are dynamic. So only
// the outermost one that is not 1 may be smaller, as a batch or a sequence is.
Shape raw_shape(size_t bytes, const std::string& path, const Tensor& like, size_t index) {
  Shape shape = shape_of(like);
  if (bytes == like.nbytes()) {
    return shape;
  }
  const auto outermost =
      std::find_if(shape.begin(), shape.end(), [](int32_t size) { return size > 1; });
  const bool smaller =
      is_dynamic(like) && outermost != shape.end() && bytes && bytes < like.nbytes();
  if (!smaller || bytes % (like.nbytes() / *outermost) != 0) {
    const char* remedy = is_dynamic(like) ? " at most; give a .npy file, which has its shape" : "";
    fail("%s has %zu bytes, but input %zu is %s, which takes %zu%s", path.c_str(), bytes, index,
         describe_wanted(like).c_str(), like.nbytes(), remedy);
  }
  *outermost = bytes / (like.nbytes() / *outermost);
  std::fprintf(stderr, "Taking %s as %s.\n", path.c_str(),
               describe(like.scalar_type(), shape).c_str());
  return shape;
}

void fill_with_ones(const Tensor& tensor, size_t index) {
  const bool known = with_type(tensor.scalar_type(), [&](auto zero) {
    using Element = decltype(zero);
    std::fill_n(tensor.mutable_data_ptr<Element>(), tensor.numel(), Element(1));
  });
  if (!known) {
    fail("input %zu is %s, which has no default value; give it with --inputs", index,
         describe_wanted(tensor).c_str());
  }
}

void fill_from_array(const Tensor& tensor, const Array& array) {
  const size_t width = tensor.element_size();
  char* memory = static_cast<char*>(tensor.mutable_data_ptr());
  for (size_t index = 0; index * width < array.data.size(); ++index) {
    std::memcpy(memory + byte_offset(tensor, index), &array.data[index * width], width);
  }
}

void require_count(const std::vector<et::EValue>& values, size_t given, const char* source) {
  size_t count = 0;
  std::string list;
  for (const et::EValue& value : values) {
    if (value.isTensor()) {
      list += (count++ ? ", " : ": ") + describe_wanted(value.toTensor());
    }
  }
  if (given && given != count) {
    fail("%s gives %zu tensor(s), but the model takes %zu%s", source, given, count, list.c_str());
  }
}

std::vector<et::EValue> current_inputs(et::Method& method) {
  std::vector<et::EValue> values(method.inputs_size());
  // An input that is no tensor was fixed when the model was exported. Only this call lets it keep
  // that value.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  require(method.get_inputs(values.data(), values.size()), "read the model's inputs");
#pragma GCC diagnostic pop
  return values;
}

}  // namespace

Inputs::Inputs(Model& model, const std::vector<std::string>& paths,
               const std::vector<Array>& bundled) {
  const std::vector<et::EValue> values = current_inputs(model.method());
  require_count(values, paths.size(), "--inputs");
  require_count(values, bundled.size(), "the test case");
  for (size_t index = 0; index < values.size(); ++index) {
    if (!values[index].isTensor()) {
      continue;
    }
    const Tensor like = values[index].toTensor();
    const auto add_array = [&](const Array& array, const std::string& name) {
      require_fit(array, name, like, index);
      fill_from_array(add(model, index, like, array.shape), array);
    };
    if (!bundled.empty()) {
      add_array(bundled[inputs_.size()], "the test case's tensor");
      continue;
    }
    if (paths.empty()) {
      fill_with_ones(add(model, index, like, shape_of(like)), index);
      continue;
    }
    const std::string& path = paths[inputs_.size()];
    const std::string content = read_file(path, "the input");
    if (is_npy(content)) {
      add_array(from_npy(content, path), path);
    } else {
      const Tensor tensor = add(model, index, like, raw_shape(content.size(), path, like, index));
      std::memcpy(tensor.mutable_data_ptr(), content.data(), content.size());
    }
  }
}

// Adds a zeroed tensor that has the type and the layout of `like`.
Tensor Inputs::add(Model& model, size_t index, const Tensor& like, const Shape& shape) {
  Input& input = inputs_.emplace_back();
  input.index = index;
  input.shape = shape;
  input.dim_order.assign(like.dim_order().begin(), like.dim_order().end());
  input.strides.resize(shape.size());
  int32_t stride = 1;
  for (size_t place = shape.size(); place-- > 0;) {
    input.strides.at(input.dim_order[place]) = stride;
    stride *= std::max(shape[input.dim_order[place]], 1);
  }
  input.tensor.emplace(like.scalar_type(), shape.size(), input.shape.data(),
                       model.allocate(like.nbytes()), input.dim_order.data(), input.strides.data());
  return Tensor(&*input.tensor);
}

void Inputs::set(et::Method& method) const {
  for (const Input& input : inputs_) {
    executorch::aten::TensorImpl tensor = *input.tensor;
    require(method.set_input(Tensor(&tensor), input.index),
            "set input " + std::to_string(input.index));
  }
}

}  // namespace runner
