// This runs a network of one 3 by 3 convolution, whose weights are all 1.
#include <cstdio>

#include "net.h"

int main() {
  // The first value says that the others are plain floats.
  const float weights[] = {0, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  ncnn::Net net;
  net.load_param_mem(
      "7767517\n2 2\n"
      "Input input 0 1 picture\n"
      "Convolution sum 1 1 picture sums 0=1 1=3 6=9\n");
  net.load_model(reinterpret_cast<const unsigned char *>(weights));

  ncnn::Mat picture(4, 4, 1), sums;
  for (int i = 0; i < 16; i++) picture[i] = i;
  ncnn::Extractor extractor = net.create_extractor();
  extractor.input("picture", picture);
  if (extractor.extract("sums", sums)) return 1;
  for (int i = 0; i < sums.w * sums.h; i++) std::printf("%g\n", sums[i]);
}
