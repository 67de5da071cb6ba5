#pragma once

namespace xrt {
namespace system {
inline unsigned int enumerate_devices() { return 1; }
} // namespace system
} // namespace xrt
