// The operator example::twice, which doubles a tensor of floats.

#include <executorch/extension/kernel_util/make_boxed_from_unboxed_functor.h>
#include <executorch/runtime/kernel/kernel_includes.h>

namespace {

using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using executorch::runtime::Error;

Tensor& twice_out(executorch::runtime::KernelRuntimeContext& context, const Tensor& input,
                  Tensor& out) {
  if (input.scalar_type() != ScalarType::Float ||
      executorch::runtime::resize_tensor(out, input.sizes()) != Error::Ok) {
    context.fail(Error::InvalidArgument);
    return out;
  }
  for (ssize_t index = 0; index < input.numel(); ++index) {
    out.mutable_data_ptr<float>()[index] = 2 * input.const_data_ptr<float>()[index];
  }
  return out;
}

}  // namespace

// This registers the operator when the library is loaded.
EXECUTORCH_LIBRARY(example, "twice.out", twice_out);
