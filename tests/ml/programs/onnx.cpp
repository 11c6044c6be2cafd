// This takes a model through its wire format, checks it, and infers the shape of its result.
#include <cstdio>

#include "onnx/checker.h"
#include "onnx/defs/parser.h"
#include "onnx/shape_inference/implementation.h"

const char *const text = R"(
  <ir_version: 8, opset_import: ["" : 17]>
  layer (float[2, 3] x, float[3, 5] w) => (float[?, ?] y) {
    product = MatMul(x, w)
    y = Relu(product)
  }
)";

int main() {
  onnx::ModelProto written, model;
  if (!onnx::OnnxParser::Parse(written, text).IsOK()) return 1;
  if (!model.ParseFromString(written.SerializeAsString())) return 2;
  onnx::checker::check_model(model);
  onnx::shape_inference::InferShapes(model);
  const auto &shape = model.graph().value_info(0).type().tensor_type().shape();
  std::printf("the product is %ld by %ld\n", shape.dim(0).dim_value(), shape.dim(1).dim_value());
}
