// This runs a convolution in floats and a fully connected layer in int8, many times on one thread.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include <xnnpack.h>

enum { SIDE = 56, CHANNELS = 64, ROWS = 128, WIDTH = 1024, MOST = 1 << 21, ROUNDS = 200 };

static float input[MOST], weights[MOST], output[MOST];
static int8_t small_input[MOST], small_weights[MOST], small_output[MOST];
static _Alignas(64) char workspace[MOST];

static void must(enum xnn_status status) {
  if (status != xnn_status_success) exit(1);
}

int main(void) {
  for (int i = 0; i < MOST; i++) {
    input[i] = weights[i] = small_input[i] = small_weights[i] = i % 13 - 6;
  }
  must(xnn_initialize(NULL));

  xnn_operator_t convolution, layer;
  size_t size, alignment;
  must(xnn_create_convolution2d_nhwc_f32(1, 1, 1, 1, 3, 3, 1, 1, 1, 1, 1, CHANNELS, CHANNELS,
                                         CHANNELS, CHANNELS, weights, NULL, -INFINITY, INFINITY, 0,
                                         NULL, NULL, &convolution));
  must(xnn_reshape_convolution2d_nhwc_f32(convolution, 1, SIDE, SIDE, &size, &alignment, NULL, NULL,
                                          NULL));
  must(xnn_setup_convolution2d_nhwc_f32(convolution, workspace, input, output));
  must(xnn_create_fully_connected_nc_qs8(WIDTH, WIDTH, WIDTH, WIDTH, 0, 0.01f, 0.01f, small_weights,
                                         NULL, 0, 0.1f, INT8_MIN, INT8_MAX, 0, NULL, NULL, &layer));
  must(xnn_reshape_fully_connected_nc_qs8(layer, ROWS, NULL));
  must(xnn_setup_fully_connected_nc_qs8(layer, small_input, small_output));
  for (int round = 0; round < ROUNDS; round++) {
    must(xnn_run_operator(convolution, NULL));
    must(xnn_run_operator(layer, NULL));
  }
}
