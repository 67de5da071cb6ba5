#pragma once

#include <map>

#include "experimental/xrt_elf.h"
#include "xrt_device.h"

namespace xrt {

// Priorities and sharing decide only between contexts that compete, and simulated ones never do.
class hw_context : public detail::handle {
public:
  using cfg_param_type = std::map<std::string, uint32_t>;
  using qos_type = cfg_param_type;
  enum class access_mode : uint8_t { exclusive = 0, shared = 1 };

  hw_context() = default;
  hw_context(const device &owner, const uuid &image, access_mode mode = access_mode::shared)
      : handle(detail::call("context", {owner.id()}, image.to_string())), m_device(owner),
        m_uuid(image), m_mode(mode) {}
  hw_context(const device &owner, const uuid &image, const cfg_param_type &)
      : hw_context(owner, image) {}
  hw_context(const device &owner, const elf &image, const cfg_param_type & = {},
             access_mode mode = access_mode::shared)
      : handle(detail::call("elf_context", {owner.id(), image.id()})), m_device(owner),
        m_mode(mode) {}

  device get_device() const { return m_device; }
  uuid get_xclbin_uuid() const { return m_uuid; }
  xclbin get_xclbin() const { return xclbin::of(*this); }
  access_mode get_mode() const { return m_mode; }
  void update_qos(const qos_type &) {}

private:
  device m_device;
  uuid m_uuid;
  access_mode m_mode = access_mode::shared;
};

} // namespace xrt
