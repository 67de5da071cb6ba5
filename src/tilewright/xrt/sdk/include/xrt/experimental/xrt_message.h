#pragma once

#include "../detail/handle.h"

namespace xrt {
namespace message {

enum class level : unsigned short {
  emergency,
  alert,
  critical,
  error,
  warning,
  notice,
  info,
  debug
};

inline void log(level severity, const std::string &tag, const std::string &text) {
  detail::call("log", {static_cast<uint64_t>(severity)}, tag + '\0' + text);
}

} // namespace message
} // namespace xrt
