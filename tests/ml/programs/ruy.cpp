// This multiplies two matrices.
#include <cstdio>

#include "ruy/ruy.h"

ruy::Matrix<float> square(float *values) {
  ruy::Matrix<float> matrix;
  ruy::MakeSimpleLayout(2, 2, ruy::Order::kRowMajor, matrix.mutable_layout());
  matrix.set_data(values);
  return matrix;
}

int main() {
  float left[] = {1, 2, 3, 4}, right[] = {5, 6, 7, 8}, values[4];
  ruy::Context context;
  ruy::Matrix<float> product = square(values);
  ruy::Mul(square(left), square(right), ruy::MulParams<float, float>(), &context, &product);
  for (float value : values) std::printf("%g\n", value);
}
