/* The line from a host program to its simulator, which runs as a child process. */
#ifndef TILEWRIGHT_XRT_LINK_H
#define TILEWRIGHT_XRT_LINK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `text` is for the caller to free with tw_xrt_free. If `failed`, it says why. */
typedef struct tw_xrt_reply {
  uint64_t failed, value, size;
  char *text;
} tw_xrt_reply;

/* Starts the simulator on first use. Safe across threads. */
tw_xrt_reply tw_xrt_call(const char *request, const uint64_t *numbers, size_t count,
                         const void *data, size_t size);
void tw_xrt_free(char *text);

/* Maps the memory that the simulator shares under `name`, or gives null. */
void *tw_xrt_map(const char *name, size_t size);
void tw_xrt_unmap(void *pages, size_t size);

#ifdef __cplusplus
}
#endif
#endif
