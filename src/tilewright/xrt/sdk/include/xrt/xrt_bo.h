#pragma once

#include "detail/c_api.h"

#ifdef __cplusplus
#include "xrt_hw_context.h"

namespace xrt {

using memory_group = xrtMemoryGroup;

// The host's view of a buffer is memory shared with the simulator, which keeps the device's view.
class bo : public detail::handle {
public:
  enum class flags : uint32_t {
    normal = XRT_BO_FLAGS_NONE,
    cacheable = XRT_BO_FLAGS_CACHEABLE,
    svm = XRT_BO_FLAGS_SVM,
    device_only = XRT_BO_FLAGS_DEV_ONLY,
    host_only = XRT_BO_FLAGS_HOST_ONLY,
    p2p = XRT_BO_FLAGS_P2P,
  };

  bo() = default;
  bo(const device &owner, size_t size, xrtBufferFlags kind, memory_group group)
      : bo(detail::call("buffer", {owner.id(), size, kind}), size) {
    m_flags = static_cast<flags>(kind), m_group = group;
  }
  bo(const device &owner, size_t size, flags kind, memory_group group)
      : bo(owner, size, static_cast<xrtBufferFlags>(kind), group) {}
  bo(const device &owner, size_t size, memory_group group)
      : bo(owner, size, flags::normal, group) {}
  bo(const device &owner, void *memory, size_t size, memory_group group)
      : bo(owner, size, flags::host_only, group) {
    m_users = static_cast<char *>(memory);
  }
  bo(const device &owner, void *memory, size_t size, flags, memory_group group)
      : bo(owner, memory, size, group) {}
  bo(const device &owner, void *memory, size_t size, xrtBufferFlags, memory_group group)
      : bo(owner, memory, size, group) {}

  template <typename... Rest>
  bo(const hw_context &owner, Rest... rest) : bo(owner.get_device(), rest...) {}

  bo(const bo &parent, size_t size, size_t offset)
      : handle(detail::call("buffer_part", {parent.id(), size, offset})),
        m_pages(parent.m_pages, parent.m_pages.get() + offset),
        m_users(parent.m_users ? parent.m_users + offset : nullptr), m_size(size),
        m_flags(parent.m_flags), m_group(parent.m_group) {}

  // For memory that the simulator has just shared, under the name in the reply.
  bo(const detail::reply &shared, size_t size) : handle(shared), m_size(size) {
    void *pages = tw_xrt_map(shared.text.c_str(), size);
    detail::call("buffer_mapped", {id()});
    if (!pages) throw std::runtime_error("cannot map a buffer of the simulated NPU");
    m_pages.reset(static_cast<char *>(pages), [size](char *start) { tw_xrt_unmap(start, size); });
  }

  size_t size() const { return m_size; }
  flags get_flags() const { return m_flags; }
  memory_group get_memory_group() const { return m_group; }
  uint64_t address() const { return detail::call("buffer_address", {id()}).value; }
  void *map() {
    if (!m_viewed) detail::call("buffer_viewed", {id()});
    m_viewed = true;
    return m_users ? m_users : m_pages.get();
  }
  template <typename Pointer> Pointer map() { return reinterpret_cast<Pointer>(map()); }

  void sync(xclBOSyncDirection direction) { sync(direction, m_size, 0); }
  void sync(xclBOSyncDirection direction, size_t size, size_t offset) {
    check(size, offset);
    if (m_users) std::memcpy(m_pages.get() + offset, m_users + offset, size);
    detail::call("sync", {id(), direction == XCL_BO_SYNC_BO_TO_DEVICE, size, offset});
    if (m_users) std::memcpy(m_users + offset, m_pages.get() + offset, size);
  }

  void write(const void *from) { write(from, m_size, 0); }
  void write(const void *from, size_t size, size_t offset) {
    check(size, offset);
    std::memcpy(map<char *>() + offset, from, size);
  }

  void read(void *to) { read(to, m_size, 0); }
  void read(void *to, size_t size, size_t offset) {
    check(size, offset);
    detail::call("buffer_read", {id(), size, offset});
    std::memcpy(to, map<char *>() + offset, size);
  }

  void copy(const bo &from) { copy(from, from.size()); }
  void copy(bo from, size_t size, size_t from_offset = 0, size_t offset = 0) {
    from.sync(XCL_BO_SYNC_BO_FROM_DEVICE, size, from_offset);
    write(from.map<char *>() + from_offset, size, offset);
    sync(XCL_BO_SYNC_BO_TO_DEVICE, size, offset);
  }

private:
  void check(size_t size, size_t offset) const {
    if (offset > m_size || size > m_size - offset)
      throw std::runtime_error(std::to_string(size) + " bytes at offset " + std::to_string(offset) +
                               " do not fit in a buffer of " + std::to_string(m_size));
  }

  std::shared_ptr<char> m_pages;
  char *m_users = nullptr; // Memory that the program supplied itself.
  size_t m_size = 0;
  flags m_flags = flags::host_only;
  memory_group m_group = 0;
  bool m_viewed = false;
};

} // namespace xrt
#endif
