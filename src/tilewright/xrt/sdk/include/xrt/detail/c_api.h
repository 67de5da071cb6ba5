/* XRT's C API. A call that fails prints why, and gives a null handle or -1.
 *
 * An NPU refuses xrtDeviceLoadXclbin and its kin, so a kernel can be opened only for an xclbin that
 * C++ in the same process has registered. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../../ert.h"

#define XCL_BO_FLAGS_NONE 0u
#define XCL_BO_FLAGS_CACHEABLE (1u << 24)
#define XCL_BO_FLAGS_SVM (1u << 27)
#define XCL_BO_FLAGS_DEV_ONLY (1u << 28)
#define XCL_BO_FLAGS_HOST_ONLY (1u << 29)
#define XCL_BO_FLAGS_P2P (1u << 30)
#define XRT_BO_FLAGS_NONE XCL_BO_FLAGS_NONE
#define XRT_BO_FLAGS_CACHEABLE XCL_BO_FLAGS_CACHEABLE
#define XRT_BO_FLAGS_SVM XCL_BO_FLAGS_SVM
#define XRT_BO_FLAGS_DEV_ONLY XCL_BO_FLAGS_DEV_ONLY
#define XRT_BO_FLAGS_HOST_ONLY XCL_BO_FLAGS_HOST_ONLY
#define XRT_BO_FLAGS_P2P XCL_BO_FLAGS_P2P
#define XRT_NULL_HANDLE NULL

enum xclBOSyncDirection { XCL_BO_SYNC_BO_TO_DEVICE = 0, XCL_BO_SYNC_BO_FROM_DEVICE = 1 };
typedef uint64_t xrtBufferFlags;
typedef uint32_t xrtMemoryGroup;
typedef unsigned char xuid_t[16];
typedef void *xrtDeviceHandle, *xrtXclbinHandle, *xrtBufferHandle, *xrtKernelHandle, *xrtRunHandle;

#ifdef __cplusplus
extern "C" {
#endif

xrtDeviceHandle xrtDeviceOpen(unsigned int index);
int xrtDeviceClose(xrtDeviceHandle device);
int xrtDeviceLoadXclbinFile(xrtDeviceHandle device, const char *path);
int xrtDeviceLoadXclbinHandle(xrtDeviceHandle device, xrtXclbinHandle xclbin);

xrtXclbinHandle xrtXclbinAllocFilename(const char *path);
xrtXclbinHandle xrtXclbinAllocRawData(const char *data, int size);
int xrtXclbinFreeHandle(xrtXclbinHandle xclbin);
int xrtXclbinGetUUID(xrtXclbinHandle xclbin, xuid_t uuid);
size_t xrtXclbinGetNumKernels(xrtXclbinHandle xclbin);

xrtBufferHandle xrtBOAlloc(xrtDeviceHandle device, size_t size, xrtBufferFlags flags,
                           xrtMemoryGroup group);
xrtBufferHandle xrtBOSubAlloc(xrtBufferHandle parent, size_t size, size_t offset);
int xrtBOFree(xrtBufferHandle buffer);
size_t xrtBOSize(xrtBufferHandle buffer);
uint64_t xrtBOAddress(xrtBufferHandle buffer);
void *xrtBOMap(xrtBufferHandle buffer);
int xrtBOSync(xrtBufferHandle buffer, enum xclBOSyncDirection direction, size_t size,
              size_t offset);
int xrtBOWrite(xrtBufferHandle buffer, const void *from, size_t size, size_t offset);
int xrtBORead(xrtBufferHandle buffer, void *to, size_t size, size_t offset);

xrtKernelHandle xrtPLKernelOpen(xrtDeviceHandle device, const xuid_t xclbin, const char *name);
xrtKernelHandle xrtPLKernelOpenExclusive(xrtDeviceHandle device, const xuid_t xclbin,
                                         const char *name);
int xrtKernelClose(xrtKernelHandle kernel);
int xrtKernelArgGroupId(xrtKernelHandle kernel, int index);
/* Takes every argument that the kernel declares. */
xrtRunHandle xrtKernelRun(xrtKernelHandle kernel, ...);

xrtRunHandle xrtRunOpen(xrtKernelHandle kernel);
int xrtRunSetArg(xrtRunHandle run, int index, ...);
int xrtRunStart(xrtRunHandle run);
enum ert_cmd_state xrtRunWait(xrtRunHandle run);
enum ert_cmd_state xrtRunWaitFor(xrtRunHandle run, unsigned int milliseconds);
enum ert_cmd_state xrtRunState(xrtRunHandle run);
int xrtRunClose(xrtRunHandle run);

#ifdef __cplusplus
}
#endif
