// Objects of the simulator, held by reference counts as XRT holds its own.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "link.h"

namespace xrt {
namespace detail {

struct reply {
  uint64_t value;
  std::string text;
};

inline reply call(const char *request, std::initializer_list<uint64_t> numbers,
                  const std::string &data = {}) {
  tw_xrt_reply raw =
      tw_xrt_call(request, numbers.begin(), numbers.size(), data.data(), data.size());
  std::string text(raw.text, raw.text + raw.size);
  tw_xrt_free(raw.text);
  if (raw.failed) throw std::runtime_error(text);
  return {raw.value, std::move(text)};
}

inline std::string file_contents(const std::string &path) {
  std::FILE *file = std::fopen(path.c_str(), "rb");
  if (!file) throw std::runtime_error("cannot read '" + path + "'");
  std::string contents;
  char block[16384];
  while (size_t count = std::fread(block, 1, sizeof block, file)) contents.append(block, count);
  std::fclose(file);
  return contents;
}

struct remote {
  explicit remote(uint64_t number) : id(number) {}
  remote(const remote &) = delete;
  remote &operator=(const remote &) = delete;
  ~remote() { tw_xrt_free(tw_xrt_call("release", &id, 1, nullptr, 0).text); }
  uint64_t id;
};

class handle {
public:
  explicit operator bool() const { return m_remote != nullptr; }
  const std::shared_ptr<remote> &get_handle() const { return m_remote; }

  uint64_t id() const {
    if (!m_remote) throw std::runtime_error("an XRT object is used before it has been created");
    return m_remote->id;
  }

protected:
  handle() = default;
  explicit handle(const reply &made) : m_remote(std::make_shared<remote>(made.value)) {}

private:
  std::shared_ptr<remote> m_remote;
};

} // namespace detail
} // namespace xrt
