#pragma once

#include "../xrt_kernel.h"

namespace xrt {
namespace ext {

class bo : public xrt::bo {
public:
  enum class access_mode : uint64_t {
    none = 0,
    read = 1 << 0,
    write = 1 << 1,
    read_write = read | write,
    local = 0,
    shared = 1 << 2,
    process = 1 << 3,
    hybrid = 1 << 4,
  };
  friend constexpr access_mode operator|(access_mode first, access_mode second) {
    return static_cast<access_mode>(static_cast<uint64_t>(first) | static_cast<uint64_t>(second));
  }

  bo(const device &owner, size_t size, access_mode = access_mode::read_write)
      : xrt::bo(owner, size, flags::host_only, memory_group()) {}
  bo(const device &owner, void *memory, size_t size, access_mode = access_mode::read_write)
      : xrt::bo(owner, memory, size, memory_group()) {}
  bo(const hw_context &owner, size_t size, access_mode = access_mode::read_write)
      : bo(owner.get_device(), size) {}
};

class kernel : public xrt::kernel {
public:
  kernel(const hw_context &context, const std::string &name) : xrt::kernel(context, name) {}
  kernel(const hw_context &context, const module &code, const std::string &name)
      : xrt::kernel(context, code, name) {}
};

} // namespace ext
} // namespace xrt
