// Checks XNNPACK's results on this CPU against plain loops. Odd sizes reach the code that each
// kernel has for remainders too.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <pthreadpool.h>
#include <xnnpack.h>

#include "check.h"

enum operation { FULLY_CONNECTED, CONVOLUTION, MAX_POOLING, AVERAGE_POOLING };

// A square window over NHWC images. A fully connected layer is a window of 1 over an image of 1.
struct layer {
  const char* name;
  enum operation operation;
  int batch, side, window, stride, padding, groups, inputs, outputs;
};

static const struct layer layers[] = {
    {"fully connected, one row", FULLY_CONNECTED, 1, 1, 1, 1, 0, 1, 67, 35},
    {"fully connected", FULLY_CONNECTED, 13, 1, 1, 1, 0, 1, 131, 45},
    {"convolution 1x1", CONVOLUTION, 2, 7, 1, 1, 0, 1, 19, 21},
    {"convolution 3x3", CONVOLUTION, 2, 9, 3, 1, 1, 1, 11, 19},
    {"convolution 3x3, groups, stride 2", CONVOLUTION, 1, 11, 3, 2, 1, 2, 5, 9},
    {"convolution 3x3, depthwise", CONVOLUTION, 1, 9, 3, 1, 1, 37, 1, 1},
    {"convolution 5x5, depthwise", CONVOLUTION, 1, 9, 5, 2, 2, 21, 1, 1},
    {"max pooling 3x3", MAX_POOLING, 2, 9, 3, 2, 1, 21, 1, 1},
    {"max pooling 5x5", MAX_POOLING, 1, 9, 5, 1, 0, 37, 1, 1},
    {"average pooling 2x2", AVERAGE_POOLING, 2, 8, 2, 2, 0, 21, 1, 1},
    {"average pooling 5x5", AVERAGE_POOLING, 1, 9, 5, 2, 0, 21, 1, 1},
};

enum { MOST = 8192, INPUT_ZERO = 3, OUTPUT_ZERO = -5 };
static const float INPUT_SCALE = 1.0f / 128, WEIGHT_SCALE = 1.0f / 128, OUTPUT_SCALE = 1.0f / 12;

// The same numbers in both types. Kernels may read a little past the end, which MOST leaves room
// for.
static struct {
  int8_t input[MOST], weights[MOST], output[MOST];
  int32_t bias[MOST];
} q;
static struct {
  float input[MOST], weights[MOST], output[MOST], bias[MOST];
} f;
static pthreadpool_t pool;

void must(enum xnn_status status, const char* call) {
  if (status != xnn_status_success) {
    fprintf(stderr, "status %d from %s\n", (int)status, call);
    exit(1);
  }
}

int8_t next_random(void) {
  static uint32_t state = 1;
  state = state * 1664525u + 1013904223u;
  return (int8_t)((int)((state >> 16) % 255) - 127);
}

static void fill(void) {
  for (int i = 0; i < MOST; i++) {
    f.input[i] = ((q.input[i] = next_random()) - INPUT_ZERO) * INPUT_SCALE;
    f.weights[i] = (q.weights[i] = next_random()) * WEIGHT_SCALE;
    f.bias[i] = (q.bias[i] = next_random() * 64) * INPUT_SCALE * WEIGHT_SCALE;
    f.output[i] = NAN;
    q.output[i] = INT8_MIN;
  }
}

static void* aligned(size_t size) {
  static _Alignas(64) char workspace[1 << 20];
  must(size <= sizeof workspace ? xnn_status_success : xnn_status_out_of_memory, "the workspace");
  return workspace;
}

static void run(const struct layer* l, bool int8) {
  const int p = l->padding, w = l->window, s = l->stride, in = l->groups * l->inputs,
            out = l->groups * l->outputs;
  size_t size, alignment;
  xnn_operator_t op;
  if (l->operation == FULLY_CONNECTED && int8) {
    MUST(xnn_create_fully_connected_nc_qs8(in, out, in, out, INPUT_ZERO, INPUT_SCALE, WEIGHT_SCALE,
                                           q.weights, q.bias, OUTPUT_ZERO, OUTPUT_SCALE, INT8_MIN,
                                           INT8_MAX, 0, NULL, NULL, &op));
    MUST(xnn_reshape_fully_connected_nc_qs8(op, l->batch, pool));
    MUST(xnn_setup_fully_connected_nc_qs8(op, q.input, q.output));
  } else if (l->operation == FULLY_CONNECTED) {
    MUST(xnn_create_fully_connected_nc_f32(in, out, in, out, f.weights, f.bias, -INFINITY, INFINITY,
                                           0, NULL, NULL, &op));
    MUST(xnn_reshape_fully_connected_nc_f32(op, l->batch, pool));
    MUST(xnn_setup_fully_connected_nc_f32(op, f.input, f.output));
  } else if (l->operation == CONVOLUTION && int8) {
    MUST(xnn_create_convolution2d_nhwc_qs8(p, p, p, p, w, w, s, s, 1, 1, l->groups, l->inputs,
                                           l->outputs, in, out, INPUT_ZERO, INPUT_SCALE,
                                           WEIGHT_SCALE, q.weights, q.bias, OUTPUT_ZERO,
                                           OUTPUT_SCALE, INT8_MIN, INT8_MAX, 0, NULL, NULL, &op));
    MUST(xnn_reshape_convolution2d_nhwc_qs8(op, l->batch, l->side, l->side, &size, &alignment, NULL,
                                            NULL, pool));
    MUST(xnn_setup_convolution2d_nhwc_qs8(op, aligned(size), q.input, q.output));
  } else if (l->operation == CONVOLUTION) {
    MUST(xnn_create_convolution2d_nhwc_f32(p, p, p, p, w, w, s, s, 1, 1, l->groups, l->inputs,
                                           l->outputs, in, out, f.weights, f.bias, -INFINITY,
                                           INFINITY, 0, NULL, NULL, &op));
    MUST(xnn_reshape_convolution2d_nhwc_f32(op, l->batch, l->side, l->side, &size, &alignment, NULL,
                                            NULL, pool));
    MUST(xnn_setup_convolution2d_nhwc_f32(op, aligned(size), f.input, f.output));
  } else if (l->operation == MAX_POOLING && int8) {
    MUST(
        xnn_create_max_pooling2d_nhwc_s8(p, p, p, p, w, w, s, s, 1, 1, INT8_MIN, INT8_MAX, 0, &op));
    MUST(xnn_reshape_max_pooling2d_nhwc_s8(op, l->batch, l->side, l->side, in, in, out, NULL, NULL,
                                           pool));
    MUST(xnn_setup_max_pooling2d_nhwc_s8(op, q.input, q.output));
  } else if (l->operation == MAX_POOLING) {
    MUST(xnn_create_max_pooling2d_nhwc_f32(p, p, p, p, w, w, s, s, 1, 1, -INFINITY, INFINITY, 0,
                                           &op));
    MUST(xnn_reshape_max_pooling2d_nhwc_f32(op, l->batch, l->side, l->side, in, in, out, NULL, NULL,
                                            pool));
    MUST(xnn_setup_max_pooling2d_nhwc_f32(op, f.input, f.output));
  } else {
    MUST(
        xnn_create_average_pooling2d_nhwc_f32(p, p, p, p, w, w, s, s, -INFINITY, INFINITY, 0, &op));
    MUST(xnn_reshape_average_pooling2d_nhwc_f32(op, l->batch, l->side, l->side, in, in, out, &size,
                                                &alignment, NULL, NULL, pool));
    MUST(xnn_setup_average_pooling2d_nhwc_f32(op, aligned(size), f.input, f.output));
  }
  MUST(xnn_run_operator(op, pool));
  MUST(xnn_delete_operator(op));
}

static double expected(const struct layer* l, int image, int y, int x, int channel) {
  double sum = 0, weighted = f.bias[channel], largest = -INFINITY;
  const float* weight = &f.weights[channel * l->window * l->window * l->inputs];
  for (int row = y * l->stride - l->padding, rows = 0; rows < l->window; row++, rows++) {
    for (int column = x * l->stride - l->padding, columns = 0; columns < l->window;
         column++, columns++) {
      for (int i = 0; i < l->inputs; i++, weight++) {
        if (row < 0 || row >= l->side || column < 0 || column >= l->side) continue;
        const int pixel = (image * l->side + row) * l->side + column;
        const double value = f.input[(pixel * l->groups + channel / l->outputs) * l->inputs + i];
        sum += value;
        weighted += value * *weight;
        largest = fmax(largest, value);
      }
    }
  }
  if (l->operation == MAX_POOLING) return largest;
  if (l->operation == AVERAGE_POOLING) return sum / l->window / l->window;
  return weighted;
}

static bool check(const struct layer* l, bool int8) {
  fill();
  run(l, int8);
  const int side = (l->side + 2 * l->padding - l->window) / l->stride + 1,
            channels = l->groups * l->outputs;
  const int count = l->batch * side * side * channels;
  const bool pools = l->operation == MAX_POOLING;
  int wrong = 0;
  for (int i = 0; i < count; i++) {
    const int pixel = i / channels;
    const double real =
        expected(l, pixel / side / side, pixel / side % side, pixel % side, i % channels);
    const double steps =
        pools ? real / INPUT_SCALE + INPUT_ZERO : real / OUTPUT_SCALE + OUTPUT_ZERO;
    if (int8) {
      // Requantization rounds twice on some CPUs, so a result may be over half a step off.
      wrong += fabs(q.output[i] - fmin(fmax(steps, INT8_MIN), INT8_MAX)) > 0.6;
    } else {
      wrong += !(fabs(f.output[i] - real) < 1e-4);
    }
  }
  printf("%-5s %s %s: %d of %d values are right\n", wrong ? "WRONG" : "ok", int8 ? "int8" : "fp32",
         l->name, count - wrong, count);
  return !wrong;
}

int main(void) {
  MUST(xnn_initialize(NULL));
  pool = pthreadpool_create(2);
  int failed = 0;
  for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
    failed += !check(&layers[i], false);
    // XNNPACK has no average pooling for signed int8.
    if (layers[i].operation != AVERAGE_POOLING) failed += !check(&layers[i], true);
  }
  failed += !check_4bit(1, pool);
  failed += !check_4bit(MOST_ROWS, pool);
  pthreadpool_destroy(pool);
  puts(failed ? "some results are wrong" : "all results are right");
  return failed != 0;
}
