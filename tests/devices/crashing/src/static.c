__attribute__((noinline)) int load(volatile int* value) { return *value; }
int main(int count, char** words) { return load(count > 9 ? &count : 0) + 1; }
