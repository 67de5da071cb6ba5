/* XRT's C API, on the requests that the C++ classes make. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "xrt/detail/c_api.h"
#include "xrt/detail/link.h"

/* What every handle points at. A part of a buffer keeps its parent alive. */
typedef struct object {
  uint64_t id, users;
  struct object *parent;
  char *pages;
  size_t size;
  enum ert_cmd_state state;
} object;

enum { TEXT = 256 };

static int fail(const char *why) {
  fprintf(stderr, "error: %s\n", why);
  return -1;
}

/* Gives the reply's value, or -1. `text`, if not null, has room for TEXT bytes. */
static int64_t ask(const char *request, const uint64_t *numbers, size_t count, const void *data,
                   size_t size, char *text) {
  tw_xrt_reply reply = tw_xrt_call(request, numbers, count, data, size);
  if (reply.failed) fprintf(stderr, "error: %.*s\n", (int)reply.size, reply.text);
  if (text) snprintf(text, TEXT, "%.*s", (int)reply.size, reply.size ? reply.text : "");
  tw_xrt_free(reply.text);
  return reply.failed ? -1 : (int64_t)reply.value;
}

#define NUMBERS(...) (uint64_t[]){__VA_ARGS__}, sizeof (uint64_t[]){__VA_ARGS__} / sizeof(uint64_t)
#define ASK(request, ...) ask(request, NUMBERS(__VA_ARGS__), NULL, 0, NULL)

static uint64_t id(const object *handle) { return handle ? handle->id : 0; }

static object *hold(int64_t number) {
  object *made = number < 0 ? NULL : malloc(sizeof *made);
  if (made) *made = (object){.id = number, .users = 1, .state = ERT_CMD_STATE_NEW};
  return made;
}

static int drop(object *held) {
  if (!held) return fail("the handle is null");
  if (__atomic_sub_fetch(&held->users, 1, __ATOMIC_ACQ_REL)) return 0;
  ASK("release", held->id);
  if (held->parent) drop(held->parent);
  else if (held->pages) tw_xrt_unmap(held->pages, held->size);
  free(held);
  return 0;
}

int xrtDeviceClose(xrtDeviceHandle device) { return drop(device); }
int xrtXclbinFreeHandle(xrtXclbinHandle xclbin) { return drop(xclbin); }
int xrtBOFree(xrtBufferHandle buffer) { return drop(buffer); }
int xrtKernelClose(xrtKernelHandle kernel) { return drop(kernel); }
int xrtRunClose(xrtRunHandle run) { return drop(run); }

xrtDeviceHandle xrtDeviceOpen(unsigned int index) { return hold(ASK("device", index)); }

int xrtDeviceLoadXclbinHandle(xrtDeviceHandle device, xrtXclbinHandle xclbin) {
  return fail("an NPU cannot load an xclbin; register it with xrt::device::register_xclbin");
}

int xrtDeviceLoadXclbinFile(xrtDeviceHandle device, const char *path) {
  return xrtDeviceLoadXclbinHandle(device, NULL);
}

xrtXclbinHandle xrtXclbinAllocRawData(const char *data, int size) {
  return hold(ask("xclbin", NULL, 0, data, size < 0 ? 0 : size, NULL));
}

xrtXclbinHandle xrtXclbinAllocFilename(const char *path) {
  FILE *file = fopen(path, "rb");
  long size = file && !fseek(file, 0, SEEK_END) ? ftell(file) : -1;
  char *data = size < 0 || size > INT32_MAX || fseek(file, 0, SEEK_SET) ? NULL : malloc(size + 1);
  xrtXclbinHandle made = data ? xrtXclbinAllocRawData(data, fread(data, 1, size, file)) : NULL;
  if (!data) fprintf(stderr, "error: cannot read '%s'\n", path);
  if (file) fclose(file);
  free(data);
  return made;
}

int xrtXclbinGetUUID(xrtXclbinHandle xclbin, xuid_t uuid) {
  char text[TEXT], *at = text;
  if (ask("xclbin_uuid", NUMBERS(id(xclbin)), NULL, 0, text) < 0) return -1;
  for (int i = 0; i < 16; i++, at += 2 + (at[2] == '-'))
    uuid[i] = strtoul((char[]){at[0], at[1], 0}, NULL, 16);
  return 0;
}

size_t xrtXclbinGetNumKernels(xrtXclbinHandle xclbin) {
  size_t count = 0;
  while (ASK("xclbin_kernel", id(xclbin), count) > 0) count++;
  return count;
}

xrtBufferHandle xrtBOAlloc(xrtDeviceHandle device, size_t size, xrtBufferFlags flags,
                           xrtMemoryGroup group) {
  char name[TEXT];
  object *made = hold(ask("buffer", NUMBERS(id(device), size, flags), NULL, 0, name));
  if (!made) return NULL;
  made->pages = tw_xrt_map(name, made->size = size);
  ASK("buffer_mapped", made->id);
  if (made->pages) return made;
  fail("cannot map a buffer of the simulated NPU");
  drop(made);
  return NULL;
}

xrtBufferHandle xrtBOSubAlloc(xrtBufferHandle parent, size_t size, size_t offset) {
  object *made = hold(ASK("buffer_part", id(parent), size, offset));
  if (!made) return NULL;
  made->parent = parent, made->pages = made->parent->pages + offset, made->size = size;
  __atomic_add_fetch(&made->parent->users, 1, __ATOMIC_ACQ_REL);
  return made;
}

size_t xrtBOSize(xrtBufferHandle buffer) { return buffer ? ((object *)buffer)->size : SIZE_MAX; }
uint64_t xrtBOAddress(xrtBufferHandle buffer) { return ASK("buffer_address", id(buffer)); }

void *xrtBOMap(xrtBufferHandle buffer) {
  return ASK("buffer_viewed", id(buffer)) < 0 ? NULL : ((object *)buffer)->pages;
}

int xrtBOSync(xrtBufferHandle buffer, enum xclBOSyncDirection direction, size_t size,
              size_t offset) {
  return ASK("sync", id(buffer), direction == XCL_BO_SYNC_BO_TO_DEVICE, size, offset);
}

static int misses(const object *buffer, size_t size, size_t offset) {
  int fits = buffer && offset <= buffer->size && size <= buffer->size - offset;
  return fits ? 0 : fail("these bytes do not lie in the buffer");
}

int xrtBOWrite(xrtBufferHandle buffer, const void *from, size_t size, size_t offset) {
  if (misses(buffer, size, offset)) return -1;
  memcpy(((object *)buffer)->pages + offset, from, size);
  return 0;
}

int xrtBORead(xrtBufferHandle buffer, void *to, size_t size, size_t offset) {
  if (misses(buffer, size, offset) || ASK("buffer_read", id(buffer), size, offset)) return -1;
  memcpy(to, ((object *)buffer)->pages + offset, size);
  return 0;
}

xrtKernelHandle xrtPLKernelOpen(xrtDeviceHandle device, const xuid_t xclbin, const char *name) {
  char uuid[33];
  for (int i = 0; i < 16; i++) snprintf(uuid + 2 * i, 3, "%02x", xclbin[i]);
  int64_t context = ask("context", NUMBERS(id(device)), uuid, 32, NULL);
  if (context < 0) return NULL;
  object *made = hold(ask("kernel", NUMBERS(context, 0), name, strlen(name), NULL));
  ASK("release", context);
  return made;
}

xrtKernelHandle xrtPLKernelOpenExclusive(xrtDeviceHandle device, const xuid_t xclbin,
                                         const char *name) {
  return xrtPLKernelOpen(device, xclbin, name);
}

int xrtKernelArgGroupId(xrtKernelHandle kernel, int index) {
  return ASK("group", id(kernel), index);
}

xrtRunHandle xrtRunOpen(xrtKernelHandle kernel) { return hold(ASK("run", id(kernel))); }

static int set_argument(object *run, int index, va_list *values) {
  int64_t size = ASK("number_size", id(run), index);
  if (size < 0) return -1;
  if (size)
    return ASK("set_number", run->id, index,
               size == 8 ? va_arg(*values, uint64_t) : va_arg(*values, uint32_t));
  object *buffer = va_arg(*values, object *);
  return buffer ? ASK("set_buffer", run->id, index, buffer->id) : 0;
}

int xrtRunSetArg(xrtRunHandle run, int index, ...) {
  va_list values;
  va_start(values, index);
  int status = set_argument(run, index, &values);
  va_end(values);
  return status;
}

int xrtRunStart(xrtRunHandle run) {
  int64_t state = ASK("start", id(run));
  if (state >= 0) ((object *)run)->state = state;
  return state < 0 ? -1 : 0;
}

xrtRunHandle xrtKernelRun(xrtKernelHandle kernel, ...) {
  object *run = xrtRunOpen(kernel);
  if (!run) return NULL;
  va_list values;
  va_start(values, kernel);
  int status = 0, count = ASK("argument_count", run->id);
  for (int index = 0; index < count && !status; index++) status = set_argument(run, index, &values);
  va_end(values);
  if (!status && !xrtRunStart(run)) return run;
  drop(run);
  return NULL;
}

enum ert_cmd_state xrtRunState(xrtRunHandle run) {
  return run ? ((object *)run)->state : ERT_CMD_STATE_ABORT;
}

enum ert_cmd_state xrtRunWaitFor(xrtRunHandle run, unsigned int milliseconds) {
  char runs[24];
  int size = snprintf(runs, sizeof runs, "%" PRIu64, id(run));
  int64_t ended = ask("wait", NUMBERS(milliseconds), runs, size, NULL);
  return ended ? xrtRunState(run) : ERT_CMD_STATE_TIMEOUT;
}

enum ert_cmd_state xrtRunWait(xrtRunHandle run) { return xrtRunWaitFor(run, 0); }
