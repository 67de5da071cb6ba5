/* The part of <stdio.h> that a core has. */
#pragma once
#include <tilewright/machine.h>

#define EOF (-1)
typedef struct tw_file FILE;

TW_INLINE int puts(const char *text) { return printf("%s\n", text); }
TW_INLINE int putchar(int character) { return printf("%c", character), character; }
int remove(const char *path);
