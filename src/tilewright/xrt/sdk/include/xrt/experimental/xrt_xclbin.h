#pragma once

#include "../detail/c_api.h"

#ifdef __cplusplus
#include "../xrt_uuid.h"

namespace xrt {

class xclbin : public detail::handle {
public:
  class kernel {
  public:
    kernel() = default;
    explicit kernel(detail::reply described) : m_described(std::move(described)) {}

    std::string get_name() const { return m_described.text; }
    size_t get_num_args() const { return m_described.value; }
    explicit operator bool() const { return !m_described.text.empty(); }

  private:
    detail::reply m_described{};
  };

  xclbin() = default;
  explicit xclbin(const std::string &path)
      : handle(detail::call("xclbin", {}, detail::file_contents(path))) {}
  explicit xclbin(const std::vector<char> &bytes)
      : handle(detail::call("xclbin", {}, std::string(bytes.begin(), bytes.end()))) {}

  uuid get_uuid() const { return uuid(detail::call("xclbin_uuid", {id()}).text); }
  std::string get_xsa_name() const { return {}; }

  std::vector<kernel> get_kernels() const {
    std::vector<kernel> kernels;
    while (kernel next{detail::call("xclbin_kernel", {id(), kernels.size()})})
      kernels.push_back(next);
    return kernels;
  }

  kernel get_kernel(const std::string &name) const {
    for (const kernel &candidate : get_kernels())
      if (candidate.get_name() == name) return candidate;
    return {};
  }
};

} // namespace xrt
#endif
