#pragma once

#include "../detail/c_api.h"

#ifdef __cplusplus
#include <sstream>

#include "../xrt_uuid.h"

namespace xrt {
namespace detail {

// A row of the table in which the simulator describes an xclbin. One made by default is empty.
class row {
public:
  using fields = std::vector<std::string>;

  row() = default;
  row(const handle &image, fields own) : m_image(image), m_fields(std::move(own)) {}
  explicit operator bool() const { return !m_fields.empty(); }

  // The rows of a table whose first field is `key`, or all of them.
  template <typename Row>
  static std::vector<Row> all(const handle &image, const char *table, const std::string &key = {}) {
    std::vector<Row> found;
    std::istringstream lines(call("xclbin_table", {image.id()}, table).text);
    for (std::string line, field; std::getline(lines, line);) {
      fields own;
      for (std::istringstream parts(line); std::getline(parts, field, '\t');) own.push_back(field);
      if (key.empty() || own.at(0) == key) found.emplace_back(image, own);
    }
    return found;
  }
  template <typename Row> static Row first(const std::vector<Row> &rows) {
    return rows.empty() ? Row() : rows.front();
  }

protected:
  std::string text(size_t index) const { return *this ? m_fields.at(index) : ""; }
  uint64_t number(size_t index) const { return *this ? std::stoull(m_fields.at(index)) : 0; }
  template <typename Row> std::vector<Row> others(const char *table, const std::string &key) const {
    return *this ? all<Row>(m_image, table, key) : std::vector<Row>();
  }

private:
  struct any_handle : handle {
    any_handle() = default;
    any_handle(const handle &other) : handle(other) {}
  } m_image;
  fields m_fields;
};

} // namespace detail

class xclbin : public detail::handle {
  using row = detail::row;

public:
  enum class target_type { hw, sw_emu, hw_emu };

  struct mem : row {
    enum class memory_type : uint8_t {
      ddr3,
      ddr4,
      dram,
      streaming,
      preallocated_global,
      are,
      hbm,
      bram,
      uram,
      streaming_connection,
      host
    };
    using row::row;
    int32_t get_index() const { return static_cast<int32_t>(number(0)); }
    std::string get_tag() const { return text(1); }
    uint64_t get_size_kb() const { return number(2); }
    uint64_t get_base_address() const { return number(3); }
    bool get_used() const { return static_cast<bool>(*this); }
    memory_type get_type() const { return memory_type::dram; }
  };

  struct arg : row {
    using row::row;
    size_t get_index() const { return number(1); }
    std::string get_name() const { return text(2); }
    std::string get_host_type() const { return text(3); }
    uint64_t get_size() const { return number(4); }
    uint64_t get_offset() const { return number(5); }
    std::vector<mem> get_mems() const { return others<mem>("mems", text(6)); }
    std::string get_port() const { return {}; }
  };

  // What a kernel shares with its one instance. The second field is the kernel's name.
  struct with_args : row {
    using row::row;
    std::string get_name() const { return text(0); }
    std::vector<arg> get_args() const { return others<arg>("args", text(1)); }
    size_t get_num_args() const { return get_args().size(); }
    arg get_arg(int32_t index) const { return get_args().at(index); }
  };

  struct ip : with_args {
    enum class ip_type : uint8_t { pl = 1, ps = 7 };
    using with_args::with_args;
    ip_type get_type() const { return ip_type::ps; }
  };

  struct kernel : with_args {
    enum class kernel_type : uint8_t { none, pl, ps, dpu };
    using with_args::with_args;
    kernel_type get_type() const { return kernel_type::dpu; }
    std::vector<ip> get_cus() const { return others<ip>("ips", text(2)); }
    std::vector<ip> get_cus(const std::string &name) const {
      return name == text(0) || name == text(2) ? get_cus() : std::vector<ip>();
    }
    ip get_cu(const std::string &name) const { return name == text(2) ? first(get_cus()) : ip(); }
  };

  struct aie_partition : row {
    using row::row;
    uint32_t get_operations_per_cycle() const { return static_cast<uint32_t>(number(0)); }
    uint64_t get_inference_fingerprint() const { return number(1); }
    uint64_t get_pre_post_fingerprint() const { return number(2); }
  };

  xclbin() = default;
  explicit xclbin(const std::string &path)
      : handle(detail::call("xclbin", {}, detail::file_contents(path))) {}
  explicit xclbin(const std::vector<char> &bytes)
      : handle(detail::call("xclbin", {}, std::string(bytes.begin(), bytes.end()))) {}
  // That of a context or a kernel, which is empty if that comes from an ELF.
  static xclbin of(const handle &user) {
    detail::reply kept = detail::call("xclbin_of", {user.id()});
    return kept.value ? xclbin(kept, 0) : xclbin();
  }

  uuid get_uuid() const { return uuid(detail::call("xclbin_uuid", {id()}).text); }
  std::string get_xsa_name() const { return {}; }
  target_type get_target_type() const { return target_type::hw; }

  std::vector<kernel> get_kernels() const { return row::all<kernel>(*this, "kernels"); }
  kernel get_kernel(const std::string &name) const {
    return name.empty() ? kernel() : row::first(row::all<kernel>(*this, "kernels", name));
  }
  std::vector<ip> get_ips() const { return row::all<ip>(*this, "ips"); }
  std::vector<ip> get_ips(const std::string &name) const {
    return get_kernel(name.substr(0, name.find(':'))).get_cus(name);
  }
  ip get_ip(const std::string &name) const {
    return get_kernel(name.substr(0, name.find(':'))).get_cu(name);
  }
  std::vector<mem> get_mems() const { return row::all<mem>(*this, "mems"); }
  std::vector<aie_partition> get_aie_partitions() const {
    return row::all<aie_partition>(*this, "partitions");
  }

private:
  xclbin(const detail::reply &kept, int) : handle(kept) {}
};

} // namespace xrt
#endif
