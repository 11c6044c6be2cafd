// Runs the two poolings of the self-test model in TVM's virtual machine, and checks their results
// against plain loops.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <numeric>
#include <vector>

#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>

namespace {

using tvm::ffi::Module;
using tvm::ffi::Tensor;

// These are the figures that selftest/export.py compiles the model for.
constexpr int kChannels = 2, kSide = 9, kWindow = 3, kStride = 2;
constexpr int kPooledSide = (kSide - kWindow) / kStride + 1;
constexpr DLDevice kCpu{kDLCPU, 0};
constexpr int kPooledAllocator = 2;

using Values = std::vector<float>;
using Reduce = float (*)(const Values&);

float largest(const Values& values) { return *std::max_element(values.begin(), values.end()); }

float mean(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 0.0f) / values.size();
}

Module load_machine(const char* path) {
  const Module model = Module::LoadFromFile(path);
  const Module machine = model->GetFunction("vm_load_executable").value()().cast<Module>();
  machine->GetFunction("vm_initialization").value()(int{kDLCPU}, 0, kPooledAllocator);
  return machine;
}

// Compiled models take their inputs to be aligned to 64 bytes.
struct Aligned {
  void AllocData(DLTensor* tensor) {
    posix_memalign(&tensor->data, 64, tvm::ffi::GetDataSize(*tensor));
  }
  void FreeData(DLTensor* tensor) { std::free(tensor->data); }
};

Tensor make_image() {
  const tvm::ffi::Shape shape{1, kChannels, kSide, kSide};
  Tensor image = Tensor::FromNDAlloc(Aligned{}, shape, {kDLFloat, 32, 1}, kCpu);
  for (int i = 0; i < image.numel(); i++) static_cast<float*>(image.data_ptr())[i] = std::sin(i);
  return image;
}

// Gives the values of the image that make up one value of the pooled image.
Values window(const Tensor& image, int index) {
  const int channel = index / kPooledSide / kPooledSide;
  const int top = index / kPooledSide % kPooledSide * kStride;
  const int left = index % kPooledSide * kStride;
  const float* plane = static_cast<float*>(image.data_ptr()) + channel * kSide * kSide;
  Values values;
  for (int row = top; row < top + kWindow; row++) {
    const float* first = plane + row * kSide + left;
    values.insert(values.end(), first, first + kWindow);
  }
  return values;
}

bool check(const Module& machine, const char* name, Reduce reduce) {
  const Tensor image = make_image();
  const Tensor pooled = machine->GetFunction(name).value()(image).cast<Tensor>();
  const float* found = static_cast<float*>(pooled.data_ptr());
  int right = 0;
  for (int i = 0; i < pooled.numel(); i++) {
    right += std::fabs(found[i] - reduce(window(image, i))) < 1e-5;
  }
  const int count = kChannels * kPooledSide * kPooledSide;
  std::printf("%s: %d of %d values are right\n", name, right, count);
  return right == count;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: tvm_check lib/libselftest_model.so\n", stderr);
    return 2;
  }
  try {
    const Module machine = load_machine(argv[1]);
    const bool max_is_right = check(machine, "max_pool", largest);
    const bool avg_is_right = check(machine, "avg_pool", mean);
    if (!max_is_right || !avg_is_right) return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "tvm_check: %s\n", error.what());
    return 1;
  }
  std::puts("all results are right");
}
