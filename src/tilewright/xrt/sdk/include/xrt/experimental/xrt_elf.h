#pragma once

#include <istream>
#include <iterator>

#include "../detail/handle.h"

namespace xrt {

class elf : public detail::handle {
public:
  elf() = default;
  explicit elf(const std::string &path) : elf(detail::file_contents(path), 0) {}
  explicit elf(std::istream &stream)
      : elf(std::string(std::istreambuf_iterator<char>(stream), {}), 0) {}
  elf(const void *bytes, size_t size)
      : elf(std::string(static_cast<const char *>(bytes), size), 0) {}

private:
  elf(const std::string &bytes, int) : handle(detail::call("elf", {}, bytes)) {}
};

} // namespace xrt
