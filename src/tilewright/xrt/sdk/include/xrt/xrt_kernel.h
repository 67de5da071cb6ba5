#pragma once

#include "detail/c_api.h"

#ifdef __cplusplus
#include <chrono>
#include <condition_variable>
#include <functional>
#include <type_traits>

#include "experimental/xrt_module.h"
#include "xrt_bo.h"

namespace xrt {

class kernel;

namespace detail {
// Whether the runs with these ids end within a timeout, in the device's time. 0 means none.
inline bool end_within(const std::string &runs, const std::chrono::milliseconds &timeout) {
  return call("wait", {static_cast<uint64_t>(timeout.count())}, runs).value != 0;
}
} // namespace detail

// A run is simulated when it is started. What went wrong is printed then, and `wait` gives the
// state that a real device would give.
class run : public detail::handle {
public:
  class command_error : public std::runtime_error {
  public:
    command_error(ert_cmd_state state, const std::string &what)
        : runtime_error(what), m_state(state) {}
    ert_cmd_state get_command_state() const { return m_state; }

  private:
    ert_cmd_state m_state;
  };

  run() = default;
  explicit run(const kernel &owner);

  void set_arg(int index, const bo &buffer) {
    detail::call("set_buffer", {id(), static_cast<uint64_t>(index), buffer.id()});
  }
  template <typename Number,
            typename = typename std::enable_if<std::is_scalar<Number>::value>::type>
  void set_arg(int index, Number number) {
    uint64_t bits = 0;
    std::memcpy(&bits, &number, sizeof number < sizeof bits ? sizeof number : sizeof bits);
    detail::call("set_number", {id(), static_cast<uint64_t>(index), bits});
  }

  void set_arg(int index, const void *value, size_t size) {
    uint64_t bits = 0;
    std::memcpy(&bits, value, size < sizeof bits ? size : sizeof bits);
    set_arg(index, bits);
  }
  template <typename Value> void set_arg(const std::string &name, const Value &value) {
    set_arg(static_cast<int>(detail::call("argument_index", {id()}, name).value), value);
  }

  // As with XRT on an NPU, it is called only if the run has ended already, and bars the next start.
  void add_callback(ert_cmd_state awaited,
                    std::function<void(const void *, ert_cmd_state, void *)> callback, void *data) {
    if (awaited != ERT_CMD_STATE_COMPLETED)
      throw std::runtime_error("a callback can wait only for ERT_CMD_STATE_COMPLETED");
    m_shared->has_callback = true;
    if (state() >= ERT_CMD_STATE_COMPLETED) callback(get_handle().get(), state(), data);
  }

  void start() {
    if (m_shared->has_callback)
      throw std::runtime_error(
          "XRT cannot start a run with a callback on an NPU; call wait() instead");
    detail::reply ended = detail::call("start", {id()});
    m_shared->state = static_cast<ert_cmd_state>(ended.value);
    m_shared->failure = ended.text;
  }

  template <typename... Arguments> void operator()(Arguments &&...arguments) {
    int index = 0;
    (void)std::initializer_list<int>{index, (set_arg(index++, arguments), 0)...};
    start();
  }

  ert_cmd_state state() const { return m_shared->state; }
  ert_cmd_state wait(unsigned int milliseconds = 0) const {
    return wait(std::chrono::milliseconds(milliseconds));
  }
  ert_cmd_state wait(const std::chrono::milliseconds &timeout) const {
    return detail::end_within(std::to_string(id()), timeout) ? state() : ERT_CMD_STATE_TIMEOUT;
  }
  ert_cmd_state abort() { return state(); }

  void wait2() const { wait2(std::chrono::milliseconds(0)); }
  std::cv_status wait2(const std::chrono::milliseconds &timeout) const {
    if (!detail::end_within(std::to_string(id()), timeout)) return std::cv_status::timeout;
    if (!m_shared->failure.empty()) throw command_error(state(), m_shared->failure);
    return std::cv_status::no_timeout;
  }

  bo get_ctrl_scratchpad_bo() const {
    if (!m_shared->scratchpad) {
      uint64_t size = detail::call("scratchpad_size", {id()}).value;
      m_shared->scratchpad = bo(detail::call("scratchpad", {id()}), size);
    }
    return m_shared->scratchpad;
  }

private:
  struct shared {
    ert_cmd_state state = ERT_CMD_STATE_NEW;
    std::string failure;
    bo scratchpad;
    bool has_callback = false;
  };
  std::shared_ptr<shared> m_shared = std::make_shared<shared>();
};

class kernel : public detail::handle {
public:
  enum class cu_access_mode : uint8_t { exclusive = 0, shared = 1, none = 2 };

  kernel() = default;
  kernel(const hw_context &context, const std::string &name) : kernel(context, module(), name) {}
  kernel(const device &owner, const uuid &image, const std::string &name,
         cu_access_mode = cu_access_mode::shared)
      : kernel(hw_context(owner, image), name) {}

  std::string get_name() const { return m_name; }
  xclbin get_xclbin() const { return xclbin::of(*this); }
  uint32_t offset(int argument) const {
    xclbin::kernel described = get_xclbin().get_kernel(m_name.substr(0, m_name.find(':')));
    return static_cast<uint32_t>(described.get_arg(argument).get_offset());
  }
  int group_id(int argument) const {
    return static_cast<int>(detail::call("group", {id(), static_cast<uint64_t>(argument)}).value);
  }

  template <typename... Arguments> run operator()(Arguments &&...arguments) const {
    run started(*this);
    started(std::forward<Arguments>(arguments)...);
    return started;
  }

protected:
  kernel(const hw_context &context, const module &code, const std::string &name)
      : handle(detail::call("kernel", {context.id(), code ? code.id() : 0}, name)), m_name(name) {}

private:
  std::string m_name;
};

inline run::run(const kernel &owner) : handle(detail::call("run", {owner.id()})) {}

} // namespace xrt
#endif
