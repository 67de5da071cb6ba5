/* Copies 16 words through XRT's C API. Only C++ can register an xclbin, so it is given that. */
#include <assert.h>
#include <stdio.h>
#include <xrt/xrt_kernel.h>

void register_design(void);

int main(void) {
  char code[4096];
  size_t size = fread(code, 1, sizeof code, fopen("good.bin", "rb"));
  xrtDeviceHandle device = xrtDeviceOpen(0);
  xrtXclbinHandle xclbin = xrtXclbinAllocFilename("design.xclbin");
  xuid_t uuid;
  assert(!xrtXclbinGetUUID(xclbin, uuid) && xrtXclbinGetNumKernels(xclbin) == 1);
  assert(xrtDeviceLoadXclbinHandle(device, xclbin) && !xrtPLKernelOpen(device, uuid, "MLIR_AIE"));
  assert(!xrtBOAlloc(device, 64, XRT_BO_FLAGS_NONE, 0) && xrtRunStart(NULL));
  register_design();
  xrtKernelHandle kernel = xrtPLKernelOpen(device, uuid, "MLIR_AIE");
  int group = xrtKernelArgGroupId(kernel, 1);
  xrtBufferHandle stream = xrtBOAlloc(device, size, XRT_BO_FLAGS_CACHEABLE, group);
  xrtBufferHandle in = xrtBOAlloc(device, 64, XRT_BO_FLAGS_HOST_ONLY, 0);
  xrtBufferHandle whole = xrtBOAlloc(device, 128, XRT_BO_FLAGS_HOST_ONLY, 0);
  xrtBufferHandle out = xrtBOSubAlloc(whole, 64, 64);
  xrtBOFree(whole);
  xrtBOWrite(stream, code, size, 0);
  xrtBOSync(stream, XCL_BO_SYNC_BO_TO_DEVICE, size, 0);
  ((int *)xrtBOMap(in))[15] = 42;
  xrtBOSync(in, XCL_BO_SYNC_BO_TO_DEVICE, xrtBOSize(in), 0);
  xrtRunHandle run = xrtKernelRun(kernel, 3ull, stream, (int)size, in, out, NULL, NULL, NULL);
  assert(xrtRunWait(run) == ERT_CMD_STATE_COMPLETED && xrtRunSetArg(run, 8, in));
  int last = 0;
  xrtBOSync(out, XCL_BO_SYNC_BO_FROM_DEVICE, 64, 0);
  assert(xrtBORead(out, &last, 4, 61) && !xrtBORead(out, &last, 4, 60));
  printf("%d\n", last);
  return xrtRunClose(run) | xrtBOFree(stream) | xrtKernelClose(kernel) | xrtDeviceClose(device);
}
