#include "outputs.h"

#include <cctype>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <type_traits>

#include "io.h"
#include "npy.h"
#include "tensors.h"

namespace runner {
namespace {

constexpr size_t edge_items = 100;

template <typename T>
void print_number(T value, const char* real_format) {
  if constexpr (std::is_same_v<T, bool>) {
    std::fputs(value ? "true" : "false", stdout);
  } else if constexpr (std::is_integral_v<T>) {
    std::fputs(std::to_string(value).c_str(), stdout);
  } else {
    std::printf(real_format, static_cast<double>(value));
  }
}

template <typename T>
void print_number(executorch::aten::complex<T> value, const char*) {
  std::printf("%g%+gj", static_cast<double>(value.real()), static_cast<double>(value.imag()));
}

void print_element(const Tensor& tensor, size_t index, const char* real_format) {
  const auto print = [&](auto zero) {
    print_number(tensor.const_data_ptr<decltype(zero)>()[index], real_format);
  };
  if (!with_type(tensor.scalar_type(), print)) {
    const size_t size = tensor.element_size();
    std::fputs("0x", stdout);
    for (size_t byte = size; byte-- > 0;) {
      std::printf("%02x", tensor.const_data_ptr<uint8_t>()[index * size + byte]);
    }
  }
}

void print_value(const et::EValue& value) {
  if (value.isTensor()) {
    const Tensor& tensor = value.toTensor();
    const size_t count = tensor.numel();
    std::printf("tensor(sizes=[%s], [", sizes_text(shape_of(tensor)).c_str());
    for (size_t index = 0; index < count; ++index) {
      if (index == edge_items && count > 2 * edge_items) {
        std::fputs(", ...", stdout);
        index = count - edge_items;
      }
      std::fputs(index ? ", " : "", stdout);
      print_element(tensor, index, "%g");
    }
    std::fputs("])", stdout);
  } else if (value.isInt()) {
    print_number(value.toInt(), "%g");
  } else if (value.isDouble()) {
    print_number(value.toDouble(), "%g");
  } else if (value.isBool()) {
    print_number(value.toBool(), "%g");
  } else {
    std::fputs(value.isNone() ? "None" : "(no tensor or number)", stdout);
  }
  std::putchar('\n');
}

Array to_array(const Tensor& tensor) {
  Array array{tensor.scalar_type(), shape_of(tensor), std::string(tensor.nbytes(), '\0')};
  const size_t width = tensor.element_size();
  const char* memory = static_cast<const char*>(tensor.const_data_ptr());
  for (size_t index = 0; index * width < array.data.size(); ++index) {
    std::memcpy(&array.data[index * width], memory + byte_offset(tensor, index), width);
  }
  return array;
}

// Returns an element as a number. That of a type which is no real number is its first byte.
double number_at(const Array& array, size_t index) {
  const char* element = &array.data[index * et::elementSize(array.dtype)];
  double number = *element;
  with_type(array.dtype, [&](auto value) {
    if constexpr (std::is_convertible_v<decltype(value), double>) {
      std::memcpy(static_cast<void*>(&value), element, sizeof value);
      number = value;
    }
  });
  return number;
}

void verify_output(size_t index, const Array& found, const Array& expected, double atol,
                   double rtol) {
  if (found.dtype != expected.dtype || found.shape != expected.shape) {
    fail("output %zu is %s, but the bundled program expects %s", index,
         describe(found.dtype, found.shape).c_str(),
         describe(expected.dtype, expected.shape).c_str());
  }
  const size_t width = et::elementSize(found.dtype);
  const bool real = et::isFloatingType(found.dtype);
  for (size_t element = 0; element * width < found.data.size(); ++element) {
    const size_t start = element * width;
    const bool identical = found.data.compare(start, width, expected.data, start, width) == 0;
    const double value = number_at(found, element);
    const double right = number_at(expected, element);
    const bool close =
        std::isfinite(right) && std::abs(value - right) <= atol + rtol * std::abs(right);
    if (!identical && !(real && close)) {
      fail("element %zu of output %zu is %g, but the bundled program expects %g", element, index,
           value, right);
    }
  }
}

}  // namespace

void write_outputs(const et::Method& method, const std::string& name) {
  const bool as_npy = ends_with(name, ".npy");
  const std::string base = as_npy ? name.substr(0, name.size() - 4) : name;
  for (size_t index = 0; index < method.outputs_size(); ++index) {
    if (!method.get_output(index).isTensor()) {
      continue;
    }
    const Tensor& tensor = method.get_output(index).toTensor();
    const std::string stem = base + "-" + std::to_string(index);
    if (as_npy && find_dtype(tensor.scalar_type())) {
      const std::string content = to_npy(to_array(tensor));
      write_file(stem + ".npy", "the output", content.data(), content.size());
    } else {
      write_file(stem + ".bin", "the output", tensor.const_data_ptr(), tensor.nbytes());
    }
  }
}

void verify_outputs(const et::Method& method, const std::vector<Array>& expected, double atol,
                    double rtol) {
  size_t verified = 0;
  for (size_t index = 0; index < method.outputs_size() && verified < expected.size(); ++index) {
    if (const et::EValue& output = method.get_output(index); output.isTensor()) {
      verify_output(index, to_array(output.toTensor()), expected[verified++], atol, rtol);
    }
  }
  if (verified < expected.size()) {
    fail("the bundled program expects %zu outputs, but the model gives %zu", expected.size(),
         verified);
  }
  std::fprintf(stderr, "The outputs match those of the bundled program.\n");
}

void print_summary(const et::Method& method) {
  for (size_t index = 0; index < method.outputs_size(); ++index) {
    std::printf("OutputX %zu: ", index);
    print_value(method.get_output(index));
  }
}

void print_all(const et::Method& method) {
  for (size_t index = 0; index < method.outputs_size(); ++index) {
    const et::EValue& output = method.get_output(index);
    if (!output.isTensor()) {
      std::printf("Output[%zu]: ", index);
      print_value(output);
      continue;
    }
    const Tensor& tensor = output.toTensor();
    std::string dtype = et::toString(tensor.scalar_type());
    for (char& letter : dtype) {
      letter = std::tolower(letter);
    }
    for (size_t element = 0; element < static_cast<size_t>(tensor.numel()); ++element) {
      std::printf("Output[%zu][%zu]: (%s) ", index, element, dtype.c_str());
      print_element(tensor, element, "%f");
      std::putchar('\n');
    }
  }
}

}  // namespace runner
