// A method's outputs: as files, and as text in the layout of upstream's runner.
#pragma once

#include <string>

#include "model.h"

namespace runner {

// Writes tensor N raw to NAME-N.bin, or, for a name such as NAME.npy, to NAME-N.npy.
void write_outputs(const et::Method& method, const std::string& name);

// Fails unless each value is within `atol + rtol * abs(expected)`. Integers must be equal.
void verify_outputs(const et::Method& method, const std::vector<Array>& expected, double atol,
                    double rtol);

// One line for each output, with the first and last hundred elements.
void print_summary(const et::Method& method);

// One line for each element.
void print_all(const et::Method& method);

}  // namespace runner
