// This computes the filter banks of one second of a tone at 1 kHz.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "kaldi-native-fbank/csrc/online-feature.h"

int main() {
  const int rate = 16000;
  std::vector<float> tone(rate);
  for (int i = 0; i < rate; i++) tone[i] = std::sin(2 * M_PI * 1000 * i / rate);

  knf::FbankOptions options;
  options.frame_opts.dither = 0;
  options.mel_opts.num_bins = 23;
  knf::OnlineFbank fbank(options);
  fbank.AcceptWaveform(rate, tone.data(), rate);
  const float *frame = fbank.GetFrame(10);
  int loudest = std::max_element(frame, frame + fbank.Dim()) - frame;
  std::printf("%d frames, loudest in bin %d\n", fbank.NumFramesReady(), loudest);
}
