#pragma once

#include "detail/handle.h"

namespace xrt {

class uuid {
public:
  uuid() = default;
  explicit uuid(std::string text) : m_text(std::move(text)) {}

  std::string to_string() const { return m_text; }
  explicit operator bool() const { return *this != uuid(); }
  bool operator==(const uuid &other) const { return m_text == other.m_text; }
  bool operator!=(const uuid &other) const { return m_text != other.m_text; }
  bool operator<(const uuid &other) const { return m_text < other.m_text; }

private:
  std::string m_text = "00000000-0000-0000-0000-000000000000";
};

} // namespace xrt
