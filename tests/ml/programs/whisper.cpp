// This transcribes two seconds of a tone with the model that its argument names.
#include <cmath>
#include <cstdio>
#include <vector>

#include "whisper.h"

int main(int, char **arguments) {
  std::vector<float> tone(2 * WHISPER_SAMPLE_RATE);
  for (size_t i = 0; i < tone.size(); i++) tone[i] = std::sin(0.1 * i);

  auto *model = whisper_init_from_file_with_params(arguments[1], whisper_context_default_params());
  whisper_full_params options = whisper_full_default_params(WHISPER_SAMPLING_GREEDY);
  options.n_threads = 1;
  options.no_timestamps = true;
  if (!model || whisper_full(model, options, tone.data(), tone.size())) return 1;
  for (int i = 0; i < whisper_full_n_segments(model); i++) {
    std::puts(whisper_full_get_segment_text(model, i));
  }
}
