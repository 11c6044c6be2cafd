// Runs a model on a matrix of the numbers 1, 2, 3 and so on, and prints the result.

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

int main(int argc, char** argv) {
  const int rows = argc == 4 ? std::atoi(argv[2]) : 0;
  const int columns = argc == 4 ? std::atoi(argv[3]) : 0;
  if (rows < 1 || columns < 1) {
    std::fputs("usage: app MODEL.pte ROWS COLUMNS\n", stderr);
    return 2;
  }
  std::vector<float> values(size_t(rows) * columns);
  std::iota(values.begin(), values.end(), 1.0f);

  executorch::extension::Module model(argv[1]);
  const auto outputs =
      model.forward(executorch::extension::from_blob(values.data(), {rows, columns}));
  if (!outputs.ok()) {
    std::fprintf(stderr, "cannot run %s\n", argv[1]);
    return 1;
  }
  const executorch::aten::Tensor output = outputs->at(0).toTensor();
  std::printf("rows %d\n", int(output.size(0)));
  for (ssize_t index = 0; index < output.numel(); ++index) {
    std::printf(index ? " %g" : "%g", output.const_data_ptr<float>()[index]);
  }
  std::puts("");
}
