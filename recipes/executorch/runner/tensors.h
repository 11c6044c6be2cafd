// What inputs and outputs both need to know about tensors.
#pragma once

#include <executorch/runtime/core/exec_aten/exec_aten.h>
#include <executorch/runtime/core/exec_aten/util/scalar_type_util.h>

#include <string>
#include <vector>

namespace runner {

using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using Shape = std::vector<int32_t>;

// A tensor as a file holds it, with its elements in row-major order.
struct Array {
  ScalarType dtype;
  Shape shape;
  std::string data;
};

struct Dtype {
  ScalarType type;
  const char* name;
  // NumPy's code for it, without the byte order.
  const char* npy;
};

// NumPy has no bfloat16, and writes that of ml_dtypes as two plain bytes.
constexpr Dtype dtypes[] = {
    {ScalarType::Bool, "bool", "b1"},
    {ScalarType::Char, "int8", "i1"},
    {ScalarType::Short, "int16", "i2"},
    {ScalarType::Int, "int32", "i4"},
    {ScalarType::Long, "int64", "i8"},
    {ScalarType::Byte, "uint8", "u1"},
    {ScalarType::UInt16, "uint16", "u2"},
    {ScalarType::UInt32, "uint32", "u4"},
    {ScalarType::UInt64, "uint64", "u8"},
    {ScalarType::Half, "float16", "f2"},
    {ScalarType::BFloat16, "bfloat16", "V2"},
    {ScalarType::Float, "float32", "f4"},
    {ScalarType::Double, "float64", "f8"},
    {ScalarType::ComplexFloat, "complex64", "c8"},
    {ScalarType::ComplexDouble, "complex128", "c16"},
};

// Returns the entry for a type, or null if NumPy has no such type.
inline const Dtype* find_dtype(ScalarType type) {
  for (const Dtype& dtype : dtypes) {
    if (dtype.type == type) {
      return &dtype;
    }
  }
  return nullptr;
}

// Calls `use` with a value of the C++ type behind a dtype. Returns false for a dtype that is no
// plain number.
template <typename Use>
bool with_type(ScalarType dtype, Use use) {
  switch (dtype) {
    case ScalarType::Bool: use(bool{}); break;
    case ScalarType::Char:
    case ScalarType::QInt8: use(int8_t{}); break;
    case ScalarType::Short: use(int16_t{}); break;
    case ScalarType::Int:
    case ScalarType::QInt32: use(int32_t{}); break;
    case ScalarType::Long: use(int64_t{}); break;
    case ScalarType::Byte:
    case ScalarType::QUInt8: use(uint8_t{}); break;
    case ScalarType::UInt16: use(uint16_t{}); break;
    case ScalarType::UInt32: use(uint32_t{}); break;
    case ScalarType::UInt64: use(uint64_t{}); break;
    case ScalarType::Half: use(executorch::aten::Half{}); break;
    case ScalarType::BFloat16: use(executorch::aten::BFloat16{}); break;
    case ScalarType::Float: use(float{}); break;
    case ScalarType::Double: use(double{}); break;
    case ScalarType::ComplexFloat: use(executorch::aten::complex<float>{}); break;
    case ScalarType::ComplexDouble: use(executorch::aten::complex<double>{}); break;
    default: return false;
  }
  return true;
}

inline Shape shape_of(const Tensor& tensor) {
  return Shape(tensor.sizes().begin(), tensor.sizes().end());
}

// Returns text such as "8, 128".
inline std::string sizes_text(const Shape& shape) {
  std::string text;
  for (int32_t size : shape) {
    text += (text.empty() ? "" : ", ") + std::to_string(size);
  }
  return text;
}

// Returns text such as "float32[8, 128]".
inline std::string describe(ScalarType type, const Shape& shape) {
  const Dtype* dtype = find_dtype(type);
  const std::string name = dtype ? dtype->name : executorch::runtime::toString(type);
  return name + "[" + sizes_text(shape) + "]";
}

// Returns where the element with this row-major index lies in the tensor's memory, in bytes. The
// two orders differ for a channels-last tensor.
inline size_t byte_offset(const Tensor& tensor, size_t index) {
  size_t offset = 0;
  for (size_t dimension = tensor.dim(); dimension-- > 0;) {
    offset += index % tensor.size(dimension) * tensor.strides()[dimension];
    index /= tensor.size(dimension);
  }
  return offset * tensor.element_size();
}

// Returns whether an array's data has the size that its type and shape call for.
inline bool is_whole(const Array& array) {
  size_t bytes = executorch::runtime::elementSize(array.dtype);
  for (int32_t size : array.shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
      return false;
    }
  }
  return bytes == array.data.size();
}

}  // namespace runner
