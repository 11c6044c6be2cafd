# The assembler reads this before each of CMake's probes for x86-64. A probe that asks what CPU it
# runs on is then told of the first one with 64 bits, and never of the build machine's.
.ifndef __cpu_model

# These are bytes so that they suit either syntax, and need no labels.
.macro cpuid
  .byte 0x31, 0xdb, 0x31, 0xc9, 0x31, 0xd2   # ebx = ecx = edx = 0
  .byte 0x83, 0xf8, 0x01                     # Compare the leaf with 1.
  .byte 0x89, 0xd8                           # eax = 0
  .byte 0x77, 0x09                           # Later leaves are empty.
  .byte 0xb0, 0x01                           # eax = 1, which for leaf 0 is the last leaf.
  .byte 0x72, 0x05                           # Leaf 0 is done.
  .byte 0xba, 0x11, 0x81, 0x80, 0x07         # edx = FPU, TSC, CX8, CMOV, MMX, FXSR, SSE, SSE2
.endm

.macro xgetbv
  .byte 0xb8, 0x03, 0x00, 0x00, 0x00         # eax = x87 and SSE state
  .byte 0x31, 0xd2                           # edx = 0
.endm

# These take the place of libgcc's, which __builtin_cpu_supports reads.
.weak __cpu_model, __cpu_features2, __cpu_indicator_init
.pushsection .data
.balign 16
__cpu_model:
  .long 0, 0, 0, 0x1b                        # CMOV, MMX, SSE, SSE2
__cpu_features2:
  .zero 32
.popsection
.pushsection .text
__cpu_indicator_init:
  .byte 0x31, 0xc0, 0xc3                     # return 0
.popsection

.endif
