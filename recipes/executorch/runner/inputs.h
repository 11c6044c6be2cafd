// A method's inputs: from files, from a bundled program's test case, or all ones.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "model.h"

namespace runner {

class Inputs {
 public:
  // `paths` and `bundled` are each empty, or have an entry for each tensor that the method takes.
  Inputs(Model& model, const std::vector<std::string>& paths, const std::vector<Array>& bundled);

  // Needed before every run, since a run may use the inputs' memory for something else.
  void set(et::Method& method) const;

 private:
  // A tensor only points at its shape and strides, so they are kept here with it.
  struct Input {
    size_t index;
    Shape shape;
    Shape strides;
    std::vector<uint8_t> dim_order;
    std::optional<executorch::aten::TensorImpl> tensor;
  };

  Tensor add(Model& model, size_t index, const Tensor& like, const Shape& shape);

  std::deque<Input> inputs_;
};

}  // namespace runner
