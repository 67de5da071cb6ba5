// Sets a run's scratchpad parameters by name, as the params.txt of its build lists them.
#pragma once

#include "test_utils.h"
#include "xrt/xrt_bo.h"

namespace test_utils {

class ParameterScratchpad {
public:
  ParameterScratchpad(xrt::run &run, const std::string &path)
      : buffer(run.get_ctrl_scratchpad_bo()), words(buffer.map<uint32_t *>()) {
    load(path, buffer.size() / 4);
  }
  ParameterScratchpad(uint32_t *words, const std::string &path) : words(words) {
    load(path, SIZE_MAX);
  }

  // What a core reads passes through an address register, which has no low bits.
  void writeBits(const std::string &name, uint32_t bits) {
    words[find(name).index] = find(name).is_for_core ? bits << 2 : bits;
  }
  void writeBytes(const std::string &name, const void *bytes, size_t count) {
    uint32_t bits = 0;
    std::memcpy(&bits, bytes, std::min<size_t>(count, 4));
    writeBits(name, bits);
  }
  template <class T> void write(const std::string &name, T value) {
    static_assert(sizeof value <= 4, "a parameter has 32 bits");
    writeBytes(name, &value, sizeof value);
  }
  uint32_t read(const std::string &name) const { return words[find(name).index]; }
  void sync() { buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE); }

private:
  struct Parameter {
    size_t index;
    bool is_for_core;
  };

  void load(const std::string &path, size_t room) {
    std::ifstream file = opened(path);
    size_t count = 0, index;
    file >> count;
    for (std::string name, type, kind; file >> name >> index >> type >> kind && index < count;)
      parameters[name] = {index, kind == "core"};
    if (parameters.size() != count || count > room)
      throw std::runtime_error("'" + path + "' does not list the parameters of this design");
    std::fill_n(words, count, 0);
  }
  const Parameter &find(const std::string &name) const {
    if (!parameters.count(name)) throw std::runtime_error("there is no parameter '" + name + "'");
    return parameters.at(name);
  }

  xrt::bo buffer;
  uint32_t *words;
  std::map<std::string, Parameter> parameters;
};

} // namespace test_utils
