// A whole host in one call: it fills the buffers, runs the design, checks the output and times it.
#pragma once

#include <chrono>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>

#include "test_utils.h"
#include "xrt/xrt_bo.h"
#include "xrt/xrt_hw_context.h"

struct args {
  int verbosity, do_verify, n_iterations, n_warmup_iterations, trace_size;
  std::string instr, xclbin, kernel, trace_file;
};

inline args parse_args(int argc, const char *argv[]) {
  cxxopts::Options options(argv[0]);
  cxxopts::ParseResult given;
  test_utils::add_default_options(options);
  test_utils::parse_options(argc, argv, options, given);
  auto number = [&](const char *name) { return given[name].as<int>(); };
  auto text = [&](const char *name) { return given[name].as<std::string>(); };
  return {number("verbosity"), given["verify"].as<bool>(), number("iters"), number("warmup"),
          number("trace_sz"),  text("instr"), text("xclbin"), text("kernel"), text("trace_file")};
}

inline uint32_t getParity(uint32_t word) {
  for (int half = 16; half; half /= 2) word ^= word >> half;
  return word & 1;
}

inline uint32_t create_ctrl_pkt(int operation, int beats, int address, int reply_id = 28) {
  uint32_t header = uint32_t(uint8_t(reply_id)) << 24 | (operation & 3) << 22 | (beats & 3) << 20 |
                    (address & 0x7FFFF);
  return getParity(header) ? header : header | 1u << 31;
}

template <class T> struct InBuf {
  using elem_type = T;
  int volume;
  void (*init)(T *, int);
};
template <class T> struct OutBuf : InBuf<T> {};

template <class T> InBuf<T> make_in(int volume, void (*init)(T *, int)) { return {volume, init}; }
template <class T> OutBuf<T> make_out(int volume, void (*init)(T *, int)) {
  return {{volume, init}};
}

namespace test_utils::detail {

// A loaded design, and the buffers that it is called with, by their positions in its sequence.
class Host {
public:
  explicit Host(const args &options) : options(options) {
    init_xrt_load_kernel(device, kernel, options.verbosity, options.xclbin, options.kernel);
    words = load_instr_binary(options.instr);
    instructions = xrt::bo(device, 4 * words.size(), XCL_BO_FLAGS_CACHEABLE, kernel.group_id(1));
    instructions.write(words.data());
    instructions.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  }

  template <class T> T *add(int position, size_t count, void (*fill)(T *, int) = nullptr) {
    xrt::bo made(device, count * sizeof(T), XRT_BO_FLAGS_HOST_ONLY, kernel.group_id(3 + position));
    T *contents = made.map<T *>();
    if (fill) fill(contents, int(count));
    made.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    buffers.emplace(position, made);
    return contents;
  }

  // The array's answers to the requests follow the trace, so its buffer has room to spare.
  void add_trace(int position) { add<char>(trace = position, 4 * size_t(options.trace_size)); }
  void add_status_requests(int position) {
    asks_for_status = true;
    add<uint32_t>(position, 2, [](uint32_t *to, int) {
      to[0] = create_ctrl_pkt(READ, 0, CORE_STATUS), to[1] = create_ctrl_pkt(READ, 0, TRACE_STATUS);
    });
  }

  // The exit status. `check` counts the wrong elements in the buffer at `output`.
  int test(int output, const std::function<int()> &check) {
    std::vector<double> times;
    int wrong = 0;
    for (int turn = -options.n_warmup_iterations; turn < options.n_iterations; turn++) {
      double microseconds = run();
      if (turn < 0) continue;
      times.push_back(microseconds);
      buffers.at(output).sync(XCL_BO_SYNC_BO_FROM_DEVICE);
      wrong += options.do_verify ? check() : 0;
      if (!turn && trace >= 0) save_trace();
    }
    if (!times.empty()) print_times(times);
    if (wrong) std::cout << "\nFailed: " << wrong << " elements are wrong.\n";
    else std::cout << "\nPASS!\n";
    return wrong != 0;
  }

private:
  enum { READ = 1, CORE_STATUS = 0x32004, TRACE_STATUS = 0x340D8, OVERRUN = 3, START = 3 };

  double run() {
    auto began = std::chrono::steady_clock::now();
    xrt::run call(kernel);
    call.set_arg(0, unsigned(START)), call.set_arg(1, instructions), call.set_arg(2, words.size());
    for (auto &[position, buffer] : buffers) call.set_arg(3 + position, buffer);
    call.start();
    call.wait();
    std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - began;
    return taken.count();
  }

  void save_trace() {
    buffers.at(trace).sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    char *bytes = buffers.at(trace).map<char *>();
    write_out_trace(bytes, options.trace_size, options.trace_file);
    uint32_t answer[2] = {};
    if (asks_for_status) std::memcpy(answer, bytes + options.trace_size, sizeof answer);
    if (answer[1] >> 8 == OVERRUN) std::cout << "A trace unit overran, so events are missing.\n";
  }

  static void print_times(const std::vector<double> &times) {
    auto [least, most] = std::minmax_element(times.begin(), times.end());
    double mean = std::accumulate(times.begin(), times.end(), 0.0) / times.size();
    for (auto [name, time] : {std::pair{"Avg", mean}, {"Min", *least}, {"Max", *most}})
      std::cout << name << " NPU time: " << time << "us.\n";
  }

  args options;
  xrt::device device;
  xrt::kernel kernel;
  std::vector<uint32_t> words;
  xrt::bo instructions;
  std::map<int, xrt::bo> buffers;
  int trace = -1;
  bool asks_for_status = false;
};

// Until 2026 the control packets and the trace had fixed positions, whatever came before them.
inline void add_fixed_trace(Host &host, const args &options, bool with_status) {
  if (options.trace_size <= 0) return;
  if (with_status) host.add_status_requests(3);
  else host.add<uint32_t>(3, 2);
  host.add_trace(4);
}

} // namespace test_utils::detail

// The last `after_output` of the inputs follow the output among the sequence's arguments. `verify`
// gets the inputs, the output, the first input's length and the verbosity.
template <class Verify, class Out, class... Ins>
int setup_and_run_aie(Verify verify, std::tuple<InBuf<Ins>...> inputs, OutBuf<Out> output,
                      args options, bool with_status = false, int after_output = 0) {
  test_utils::detail::Host host(options);
  int before_output = sizeof...(Ins) - after_output, next = 0, length = 0;
  auto place = [&](auto input) {
    length = next ? length : input.volume;
    int position = next + (next >= before_output);
    return next++, host.add(position, input.volume, input.init);
  };
  auto given = std::apply([&](auto... each) { return std::tuple<Ins *...>{place(each)...}; }, inputs);
  Out *result = host.add(before_output, output.volume, output.init);
  if (options.trace_size > 0) {
    if (with_status) host.add_status_requests(++next);
    host.add_trace(++next);
  }
  auto all = std::tuple_cat(given, std::tuple(result, length, options.verbosity));
  return host.test(before_output, [&] { return std::apply(verify, all); });
}

template <class A, class B, class Out, void (*fill_a)(A *, int), void (*fill_b)(B *, int),
          void (*fill_out)(Out *, int), int (*verify)(A *, B *, Out *, int, int)>
int setup_and_run_aie(int a_count, int b_count, int out_count, args options,
                      bool with_status = false) {
  test_utils::detail::Host host(options);
  A *a = host.add(0, a_count, fill_a);
  B *b = host.add(1, b_count, fill_b);
  Out *out = host.add(2, out_count, fill_out);
  add_fixed_trace(host, options, with_status);
  return host.test(2, [&] { return verify(a, b, out, a_count, options.verbosity); });
}

template <class A, class Out, void (*fill_a)(A *, int), void (*fill_out)(Out *, int),
          int (*verify)(A *, Out *, int, int)>
int setup_and_run_aie(int a_count, int out_count, args options, bool with_status = false) {
  test_utils::detail::Host host(options);
  A *a = host.add(0, a_count, fill_a);
  Out *out = host.add(1, out_count, fill_out);
  host.add<char>(2, 1);
  add_fixed_trace(host, options, with_status);
  return host.test(1, [&] { return verify(a, out, a_count, options.verbosity); });
}
