#pragma once

#include "detail/c_api.h"

#ifdef __cplusplus
#include "experimental/xrt_xclbin.h"

typedef void *xclDeviceHandle;

namespace xrt {

namespace info {
enum class device : unsigned int { bdf = 0, name = 5 };
}

class device : public detail::handle {
public:
  device() = default;
  explicit device(unsigned int index) : handle(detail::call("device", {index})) {}
  explicit device(int index) : device(static_cast<unsigned int>(index)) {}
  explicit device(const std::string & /* bdf */) : device(0u) {}

  operator xclDeviceHandle() const { return get_handle().get(); }

  uuid register_xclbin(const xclbin &image) {
    detail::call("register", {id(), image.id()});
    return m_last = image.get_uuid();
  }
  uuid load_xclbin(const xclbin &) {
    throw std::runtime_error("an NPU does not support load_xclbin; call register_xclbin instead");
  }
  uuid load_xclbin(const std::string &path) { return load_xclbin(xclbin(path)); }
  uuid get_xclbin_uuid() const { return m_last; }

  template <info::device What> std::string get_info() const {
    return detail::call("device_info", {id(), static_cast<uint64_t>(What)}).text;
  }

private:
  uuid m_last;
};

} // namespace xrt
#endif
