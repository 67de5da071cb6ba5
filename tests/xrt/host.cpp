// Copies 16 words with each of the ways in which XRT can start a kernel.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "xrt/experimental/xrt_ext.h"
#include "xrt/experimental/xrt_kernel.h"

static xrt::bo filled(const xrt::device &device, int first) {
  xrt::bo buffer(device, 64, XRT_BO_FLAGS_HOST_ONLY, 0);
  for (int n = 0; n < 16; n++) buffer.map<int *>()[n] = first + n;
  buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  return buffer;
}

static void show(const char *way, int state, xrt::bo &result) {
  result.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
  std::printf("%s %d %d\n", way, state, result.map<int *>()[15]);
}

static void describe(const xrt::hw_context &context, const xrt::kernel &kernel) {
  xrt::xclbin image = context.get_xclbin();
  xrt::xclbin::arg code = image.get_ip("MLIR_AIE:MLIRAIE").get_arg(1);
  std::printf("%s %s %u %u\n", code.get_name().c_str(), code.get_mems().at(0).get_tag().c_str(),
              kernel.offset(3), image.get_aie_partitions().at(0).get_operations_per_cycle());
  xrt::run run(kernel);
  run.set_arg("opcode", 3);
  run.add_callback(ERT_CMD_STATE_COMPLETED, [](const void *, ert_cmd_state, void *) {}, nullptr);
  run.start();
}

int main(int, char **argv) try {
  xrt::device device(0);
  xclDeviceHandle handle = device;
  if (!handle || !device) return 4;
  xrt::xclbin image{std::string("design.xclbin")};
  xrt::hw_context context(device, device.register_xclbin(image));
  std::string name = image.get_kernels().at(0).get_name();
  xrt::kernel kernel(context, name);
  if (std::getenv("DESCRIBE")) describe(context, kernel);
  std::string words = xrt::detail::file_contents(argv[1]);
  xrt::bo code(context, words.size(), xrt::bo::flags::cacheable, kernel.group_id(1));
  code.write(words.data());
  code.sync(XCL_BO_SYNC_BO_TO_DEVICE);

  xrt::bo result = xrt::ext::bo(device, 64);
  show("call", kernel(3, code, words.size(), filled(device, 100), result).wait(1), result);
  if (std::getenv("DIE")) std::_Exit(7);

  xrt::ext::kernel from_elf(context, xrt::module(xrt::elf("design.elf")), name);
  xrt::run run(from_elf);
  alignas(4096) static int own[32];
  xrt::bo whole(device, own, sizeof own, 0), half(whole, 64, 64);
  run.set_arg(3, filled(device, 200));
  run.set_arg(4, half);
  xrt::runlist runs(context);
  runs.add(run);
  runs.execute();
  runs.wait();
  show("runlist", run.state(), half);
  std::printf("own %d %s\n", own[31], device.get_info<xrt::info::device::name>().c_str());
} catch (const std::exception &error) {
  std::printf("caught %s\n", error.what());
  return 3;
}
