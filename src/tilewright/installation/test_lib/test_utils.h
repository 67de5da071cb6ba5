// What hosts built against the mlir_aie wheel share: options, instruction files and comparisons.
#pragma once

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iostream>
#ifdef __STDCPP_BFLOAT16_T__
#include <stdfloat>
#endif

#include "cxxopts.hpp"
#include "xrt/xrt_device.h"
#include "xrt/xrt_kernel.h"

namespace test_utils {

inline std::ifstream opened(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read '" + path + "'");
  return file;
}

inline void check_arg_file_exists(const cxxopts::ParseResult &result, std::string name) {
  opened(result[name].as<std::string>());
}

inline void add_default_options(cxxopts::Options &options) {
  auto text = cxxopts::value<std::string>;
  auto number = [](const char *usual) { return cxxopts::value<int>()->default_value(usual); };
  options("help,h", "list the options");
  options("xclbin,x", "the design", text());
  options("kernel,k", "how the kernel's name starts", text());
  options("instr,i", "the instructions", text());
  options("verbosity,v", "how much to print", number("0"));
  options("verify", "check the results", cxxopts::value<bool>()->default_value("true"));
  options("iters", "timed runs", number("1"));
  options("warmup", "runs before those", number("0"));
  options("trace_sz,t", "bytes of trace", number("0"));
  options("trace_file", "where the trace goes", text()->default_value("trace.txt"));
}

inline void parse_options(int argc, const char *argv[], cxxopts::Options &options,
                          cxxopts::ParseResult &result) {
  try {
    if (!(result = options.parse(argc, argv)).count("help")) return;
  } catch (const cxxopts::exceptions::parsing &error) {
    std::cerr << error.what() << '\n';
  }
  std::cout << options.help();
  std::exit(1);
}

// The older form: a word a line, in hexadecimal.
inline std::vector<uint32_t> load_instr_sequence(std::string path) {
  std::vector<uint32_t> words;
  std::ifstream file = opened(path);
  for (uint32_t word; file >> std::hex >> word;) words.push_back(word);
  if (!file.eof()) throw std::runtime_error("'" + path + "' is not a list of hexadecimal words");
  return words;
}

inline std::vector<uint32_t> load_instr_binary(std::string path) {
  std::vector<uint32_t> words;
  std::ifstream file = opened(path);
  for (uint32_t word; file.read(reinterpret_cast<char *>(&word), 4);) words.push_back(word);
  if (file.gcount()) throw std::runtime_error("'" + path + "' ends within a word");
  return words;
}

inline std::string get_kernel_name(const xrt::xclbin &image, const std::string &start, int = 0) {
  for (const auto &kernel : image.get_kernels())
    if (kernel.get_name().compare(0, start.size(), start) == 0) return kernel.get_name();
  throw std::runtime_error("the xclbin has no kernel whose name starts with '" + start + "'");
}

inline void init_xrt_load_kernel(xrt::device &device, xrt::kernel &kernel, int /* verbosity */,
                                 std::string path, std::string name) {
  xrt::xclbin image(path);
  device = xrt::device(0u);
  xrt::hw_context context(device, device.register_xclbin(image));
  kernel = xrt::kernel(context, get_kernel_name(image, name));
}

inline int16_t random_int16_t(int32_t range = 0x10000) { return int16_t(rand()) % range; }
inline int32_t random_int32_t(int32_t range = 0x10000) { return rand() % range; }

inline bool nearly_equal(float a, float b, float share = 128 * FLT_EPSILON, float gap = FLT_MIN) {
  float distance = std::fabs(a - b), size = std::fmin(std::fabs(a) + std::fabs(b), FLT_MAX);
  return a == b || distance < gap || distance < share * size;
}

// Without the compiler's own type, a bfloat16 is its bits.
#ifdef __STDCPP_BFLOAT16_T__
using bfloat16_t = std::bfloat16_t;
#else
using bfloat16_t = uint16_t;
#endif

template <class To, class From> To with_bits_of(From from) {
  To to;
  std::memcpy(static_cast<void *>(&to), &from, sizeof to);
  return to;
}
inline bfloat16_t bfloat16_from_bits(uint16_t bits) { return with_bits_of<bfloat16_t>(bits); }
inline float bfloat16_to_float(bfloat16_t x) {
  return with_bits_of<float>(uint32_t(with_bits_of<uint16_t>(x)) << 16);
}
// Rounds to nearest, and a tie to even.
inline bfloat16_t bfloat16_from_float(float x) {
  uint32_t bits = with_bits_of<uint32_t>(x), high = bits >> 16, low = bits & 0xFFFF;
  return bfloat16_from_bits(std::isnan(x) ? high | 0x40 : high + (low + high % 2 > 0x8000));
}

inline bfloat16_t bfloat16_add(bfloat16_t a, bfloat16_t b) {
  return bfloat16_from_float(bfloat16_to_float(a) + bfloat16_to_float(b));
}
inline bfloat16_t bfloat16_mul(bfloat16_t a, bfloat16_t b) {
  return bfloat16_from_float(bfloat16_to_float(a) * bfloat16_to_float(b));
}
inline bfloat16_t bfloat16_div(bfloat16_t a, bfloat16_t b) {
  return bfloat16_from_float(bfloat16_to_float(a) / bfloat16_to_float(b));
}
inline bfloat16_t bfloat16_tanh(bfloat16_t x) {
  return bfloat16_from_float(std::tanh(bfloat16_to_float(x)));
}
inline bfloat16_t random_bfloat16_t(bfloat16_t range, bfloat16_t least) {
  float share = float(rand()) / float(RAND_MAX);
  return bfloat16_from_float(bfloat16_to_float(least) + share * bfloat16_to_float(range));
}
inline bool nearly_equal_bfloat16(bfloat16_t a, bfloat16_t b, float share = 128 * FLT_EPSILON,
                                  float gap = FLT_MIN) {
  return nearly_equal(bfloat16_to_float(a), bfloat16_to_float(b), share, gap);
}

// Shows the top left corner.
template <class T>
void print_matrix(const std::vector<T> &matrix, int width, int most_rows = 10, int most_columns = 10,
                  std::ostream &out = std::cout, const char *gap = "  ", const char *more = " ... ",
                  int digits = -1) {
  int height = int(matrix.size()) / width;
  for (int row = 0; row < std::min(height, most_rows); row++) {
    for (int column = 0; column < std::min(width, most_columns); column++)
      out << std::setw(digits < 0 ? 8 : digits + 3) << +matrix[row * width + column] << gap;
    out << (width > most_columns ? more : "") << '\n';
  }
  if (height > most_rows) out << more << '\n';
}

inline void write_out_trace(char *trace, size_t bytes, std::string path) {
  std::ofstream file(path);
  for (size_t at = 0; at + 4 <= bytes; at += 4) {
    uint32_t word;
    std::memcpy(&word, trace + at, 4);
    file << std::hex << std::setw(8) << std::setfill('0') << word << '\n';
  }
}

} // namespace test_utils
