// What the files of xnnpack-check share.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <pthreadpool.h>
#include <xnnpack.h>

// Ends the program, and names the call, unless it succeeded.
#define MUST(call) must(call, #call)
void must(enum xnn_status status, const char* call);

// Gives the next of a fixed sequence of numbers from -127 to 127.
int8_t next_random(void);

// Checks a fully connected layer with 4-bit weights on up to MOST_ROWS rows.
enum { MOST_ROWS = 13 };
bool check_4bit(size_t rows, pthreadpool_t pool);
