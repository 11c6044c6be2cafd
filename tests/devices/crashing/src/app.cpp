// This program crashes in the way that its first argument names.
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace codec {
int decode(const int* values);
}

void (*volatile callback)();
void* volatile block;

extern "C" {
__attribute__((noinline)) void* in_thread(void*) {
  std::printf("%d\n", codec::decode(nullptr));
  return nullptr;
}

__attribute__((noinline)) void free_twice() {
  block = std::malloc(4096);
  std::free(block);
  std::free(block);
  std::puts("survived");
}

__attribute__((noinline)) void call_null() {
  callback();
  std::puts("survived");
}

__attribute__((noinline)) int recurse(volatile char* outer) {
  volatile char frame[256] = {*outer};
  return recurse(frame) + frame[1];
}
}

int main(int count, char** words) {
  std::string how = words[1];
  if (how == "library") std::printf("%d\n", codec::decode(nullptr));
  if (how == "thread") {
    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
  }
  if (how == "heap") free_twice();
  if (how == "callback") call_null();
  if (how == "overflow") return recurse(words[0]);
  if (how == "wait") sleep(30);
  if (how == "environment") {
    for (char** variable = environ; *variable; variable++) std::puts(*variable);
  }
}
