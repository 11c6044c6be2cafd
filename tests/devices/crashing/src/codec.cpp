namespace codec {
inline int first(const volatile int* values) {
  return *values;  // the null pointer
}
int decode(const int* values) { return first(values) + 1; }
}  // namespace codec
