// NumPy's .npy format.
#pragma once

#include <string>

#include "tensors.h"

namespace runner {

bool is_npy(const std::string& content);

// `path` names the file in errors.
Array from_npy(const std::string& content, const std::string& path);

// The array's type must be one that `find_dtype` knows.
std::string to_npy(const Array& array);

}  // namespace runner
