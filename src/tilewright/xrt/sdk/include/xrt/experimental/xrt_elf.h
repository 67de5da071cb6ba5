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

  bool is_full_elf() const { return detail::call("partition_size", {id()}).value != 0; }
  uint32_t get_partition_size() const {
    if (!is_full_elf())
      throw std::runtime_error("an ELF with only instructions has no partition size");
    return static_cast<uint32_t>(detail::call("partition_size", {id()}).value);
  }

private:
  elf(const std::string &bytes, int) : handle(detail::call("elf", {}, bytes)) {}
};

} // namespace xrt
