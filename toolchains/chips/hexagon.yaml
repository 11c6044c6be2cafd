# Qualcomm's chips by the Hexagon version of their NPU, as in ExecuTorch 1.6.0's qc_schema.py.
# QCS6490 and QCS8550, which it lacks, are the IoT versions of QCM6490 and SM8550.
schema: 1
families:
  V68: [QCM6490, QCS6490, SA8295, SA8540, SM8350]
  V69: [SM8450, SM8475, SXR2230P]
  V73: [QCS8550, QCS9100, SA8255, SC8380XP, SM7675, SM8550, SM8635, SSG2115P, SSG2125P, SXR1230P]
  V75: [SM8650]
  V79: [SM8750, SXR2330P]
  V81: [SA8797, SAR2230P, SC8480XP, SM8845, SM8850, SW6100]
libraries: [libadsprpc.so, libcdsprpc.so]
