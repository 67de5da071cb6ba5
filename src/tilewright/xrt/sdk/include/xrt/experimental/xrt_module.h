#pragma once

#include "xrt_elf.h"

namespace xrt {

class module : public detail::handle {
public:
  module() = default;
  explicit module(const elf &code) : handle(code) {}
};

} // namespace xrt
