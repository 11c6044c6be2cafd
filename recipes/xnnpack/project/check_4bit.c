// Checks a fully connected layer with 4-bit weights, which is what this XNNPACK uses KleidiAI for.
#include <math.h>
#include <stdio.h>

#include "check.h"

// XNN_FLAG_MAYBE_PACK_FOR_GEMM, which is not in the public header. It allows KleidiAI's kernels.
#define MAYBE_PACK_FOR_GEMM 0x80

enum { INPUTS = 96, OUTPUTS = 35, WEIGHT_ZERO = 8, INPUT_ID = 0, OUTPUT_ID = 1 };

// Kernels may read a little past the end of an array.
static float input[MOST_ROWS * INPUTS + XNN_EXTRA_BYTES];
static uint8_t weights[OUTPUTS * INPUTS / 2 + XNN_EXTRA_BYTES];
static float scales[OUTPUTS + XNN_EXTRA_BYTES];
static float bias[OUTPUTS + XNN_EXTRA_BYTES];
static float output[MOST_ROWS * OUTPUTS];

static void fill(void) {
  // XNNPACK rounds each row to 255 steps. Whole numbers that span just that range lose nothing.
  for (int i = 0; i < MOST_ROWS * INPUTS; i++) input[i] = next_random();
  for (int row = 0; row < MOST_ROWS; row++) {
    input[row * INPUTS] = -128;
    input[row * INPUTS + 1] = 127;
  }
  for (int i = 0; i < OUTPUTS * INPUTS / 2; i++) weights[i] = (uint8_t)next_random();
  for (int i = 0; i < OUTPUTS; i++) {
    scales[i] = (i + 1) / 4096.0f;
    bias[i] = next_random() / 16.0f;
  }
  for (int i = 0; i < MOST_ROWS * OUTPUTS; i++) output[i] = NAN;
}

static xnn_subgraph_t define_layer(size_t rows) {
  const size_t input_shape[] = {rows, INPUTS};
  const size_t weights_shape[] = {OUTPUTS, INPUTS};
  const size_t output_shape[] = {rows, OUTPUTS};
  const uint32_t internal = XNN_INVALID_VALUE_ID;
  uint32_t input_id, rounded_id, weights_id, bias_id, output_id;
  xnn_subgraph_t graph;
  MUST(xnn_create_subgraph(2, 0, &graph));
  MUST(xnn_define_tensor_value(graph, xnn_datatype_fp32, 2, input_shape, NULL, INPUT_ID,
                               XNN_VALUE_FLAG_EXTERNAL_INPUT, &input_id));
  MUST(xnn_define_dynamically_quantized_tensor_value(graph, xnn_datatype_qdint8, 2, 1, input_shape,
                                                     internal, 0, &rounded_id));
  MUST(xnn_define_channelwise_quantized_tensor_value_v2(graph, xnn_datatype_qcint4, WEIGHT_ZERO,
                                                        scales, 2, 0, weights_shape, weights,
                                                        internal, 0, &weights_id));
  MUST(xnn_define_tensor_value(graph, xnn_datatype_fp32, 1, weights_shape, bias, internal, 0,
                               &bias_id));
  MUST(xnn_define_tensor_value(graph, xnn_datatype_fp32, 2, output_shape, NULL, OUTPUT_ID,
                               XNN_VALUE_FLAG_EXTERNAL_OUTPUT, &output_id));
  MUST(xnn_define_unary(graph, xnn_unary_convert, NULL, input_id, rounded_id, MAYBE_PACK_FOR_GEMM));
  MUST(xnn_define_fully_connected(graph, -INFINITY, INFINITY, rounded_id, weights_id, bias_id,
                                  output_id, 0));
  return graph;
}

static double expected(int row, int column) {
  double sum = 0;
  for (int i = 0; i < INPUTS; i++) {
    const int pair = weights[(column * INPUTS + i) / 2];
    const int weight = i % 2 ? pair >> 4 : pair & 15;
    sum += input[row * INPUTS + i] * (weight - WEIGHT_ZERO);
  }
  return sum * scales[column] + bias[column];
}

bool check_4bit(size_t rows, pthreadpool_t pool) {
  fill();
  xnn_subgraph_t graph = define_layer(rows);
  xnn_runtime_t runtime;
  const struct xnn_external_value values[] = {{INPUT_ID, input}, {OUTPUT_ID, output}};
  MUST(xnn_create_runtime_v2(graph, pool, XNN_FLAG_BASIC_PROFILING, &runtime));
  MUST(xnn_setup_runtime(runtime, 2, values));
  MUST(xnn_invoke_runtime(runtime));

  // The first operator's name shows whose kernels ran: KleidiAI's take the packed type QP8.
  char names[1024];
  size_t size;
  MUST(xnn_get_runtime_profiling_info(runtime, xnn_profile_info_operator_name, sizeof names, names,
                                      &size));
  MUST(xnn_delete_runtime(runtime));
  MUST(xnn_delete_subgraph(graph));

  const int count = rows * OUTPUTS;
  int right = 0;
  for (int i = 0; i < count; i++) {
    right += fabs(output[i] - expected(i / OUTPUTS, i % OUTPUTS)) < 1e-3;
  }
  printf("%-5s int4 fully connected, after %s: %d of %d values are right\n",
         right == count ? "ok" : "WRONG", names, right, count);
  return right == count;
}
