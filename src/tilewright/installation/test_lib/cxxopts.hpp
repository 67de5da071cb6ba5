// The part of cxxopts' interface that NPU hosts use: named options, each with at most one value.
#pragma once

#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace cxxopts {

namespace exceptions {
struct exception : std::runtime_error {
  using runtime_error::runtime_error;
};
struct parsing : exception {
  using exception::exception;
};
} // namespace exceptions

struct Value : std::enable_shared_from_this<Value> {
  std::shared_ptr<Value> default_value(const std::string &given) {
    text = given, is_set = true;
    return shared_from_this();
  }
  std::shared_ptr<Value> implicit_value(const std::string &given) {
    implicit = given, is_switch = true;
    return shared_from_this();
  }
  size_t count() const { return times; }

  template <class T> T as() const {
    if (!is_set) throw exceptions::exception("the option '" + name + "' has no value");
    if constexpr (std::is_same_v<T, std::string>) {
      return text;
    } else {
      T number{};
      std::istringstream in(text);
      if (text == "true" || text == "false") in >> std::boolalpha;
      if (text.rfind("0x", 0) == 0) in >> std::hex;
      if (!(in >> number) || in.peek() != std::istringstream::traits_type::eof())
        throw exceptions::parsing("the option '" + name + "' cannot be '" + text + "'");
      return number;
    }
  }

  std::string name, text, implicit;
  bool is_set = false, is_switch = false;
  size_t times = 0;
};

template <class T> std::shared_ptr<Value> value() {
  auto made = std::make_shared<Value>();
  return std::is_same_v<T, bool> ? made->implicit_value("true")->default_value("false") : made;
}

struct ParseResult {
  size_t count(const std::string &name) const {
    return values.count(name) ? values.at(name)->times : 0;
  }
  const Value &operator[](const std::string &name) const {
    if (!values.count(name)) throw exceptions::exception("there is no option '" + name + "'");
    return *values.at(name);
  }
  const std::vector<std::string> &unmatched() const { return rest; }

  std::map<std::string, std::shared_ptr<Value>> values;
  std::vector<std::string> rest;
};

class Options {
public:
  explicit Options(const std::string &program, const std::string &purpose = "")
      : m_help(purpose + "\nUsage: " + program + " [OPTION...]\n") {}

  Options &add_options(const std::string & /* group */ = "") { return *this; }
  Options &operator()(const std::string &names, const std::string &meaning,
                      std::shared_ptr<Value> kind = value<bool>(), const std::string & = "") {
    kind->name = names;
    std::istringstream list(names);
    for (std::string name; std::getline(list >> std::ws, name, ',');) {
      m_values[name] = kind;
      m_help += (name.size() == 1 ? "  -" : "  --") + name;
    }
    m_help += "  " + meaning + "\n";
    return *this;
  }
  void add_option(const std::string & /* group */, const std::string &letter,
                  const std::vector<std::string> &names, const std::string &meaning,
                  std::shared_ptr<Value> kind, const std::string & /* value's name */) {
    std::string all = letter;
    for (const std::string &name : names)
      if (!name.empty()) all += (all.empty() ? "" : ",") + name;
    (*this)(all, meaning, kind);
  }
  void add_option(const std::string &group, const std::string &letter, const std::string &name,
                  const std::string &meaning, std::shared_ptr<Value> kind,
                  const std::string &value_name) {
    add_option(group, letter, std::vector<std::string>{name}, meaning, kind, value_name);
  }
  std::string help() const { return m_help; }

  ParseResult parse(int count, const char *const *words) const {
    ParseResult result;
    std::map<Value *, std::shared_ptr<Value>> copies;
    for (const auto &[name, kind] : m_values)
      result.values[name] = copies.emplace(kind.get(), std::make_shared<Value>(*kind)).first->second;
    for (int n = 1; n < count; n++) {
      std::string word = words[n];
      if (word.size() < 2 || word[0] != '-') {
        result.rest.push_back(word);
        continue;
      }
      bool is_long = word[1] == '-';
      size_t end = is_long ? word.find('=') : 2;
      auto found = result.values.find(word.substr(0, end).substr(1 + is_long));
      if (found == result.values.end()) throw exceptions::parsing("there is no option " + word);
      Value &option = *found->second;
      if (end < word.size()) option.text = word.substr(end + is_long);
      else if (option.is_switch) option.text = option.implicit;
      else if (++n < count) option.text = words[n];
      else throw exceptions::parsing("the option " + word + " needs a value");
      option.is_set = true, option.times++;
    }
    return result;
  }

private:
  std::string m_help;
  std::map<std::string, std::shared_ptr<Value>> m_values;
};

} // namespace cxxopts
