#pragma once

#include "../xrt_kernel.h"

namespace xrt {

// Runs in order, up to the first that fails. Copies of a list are the same list.
class runlist {
public:
  class command_error : public run::command_error {
  public:
    command_error(const run &failed, const run::command_error &error)
        : run::command_error(error), m_run(failed) {}
    run get_run() const { return m_run; }

  private:
    run m_run;
  };

  runlist() = default;
  explicit runlist(const hw_context &context) : m_context(context) {}

  void add(const run &item) {
    detail::call("runlist_check", {m_context.id(), item.id()});
    m_runs->push_back(item);
  }

  void execute() {
    for (run &item : *m_runs) {
      item.start();
      if (item.state() != ERT_CMD_STATE_COMPLETED) return;
    }
  }

  void wait() const {
    for (const run &item : *m_runs) try {
        item.wait2();
      } catch (const run::command_error &error) {
        throw command_error(item, error);
      }
  }
  std::cv_status wait(const std::chrono::milliseconds &timeout) const {
    std::string runs;
    for (const run &item : *m_runs) runs += std::to_string(item.id()) + ' ';
    if (!detail::end_within(runs, timeout)) return std::cv_status::timeout;
    wait();
    return std::cv_status::no_timeout;
  }

  ert_cmd_state state() const {
    for (const run &item : *m_runs)
      if (item.state() != ERT_CMD_STATE_COMPLETED) return item.state();
    return ERT_CMD_STATE_COMPLETED;
  }

  int poll() const { return state() >= ERT_CMD_STATE_COMPLETED; }

  void reset() { m_runs->clear(); }

private:
  hw_context m_context;
  std::shared_ptr<std::vector<run>> m_runs = std::make_shared<std::vector<run>>();
};

} // namespace xrt
