#pragma once

#include <plait/core/error.h>

#include <string>
#include <utility>
#include <vector>

namespace plait::cli {

struct RunOptions {
  std::string model;
  std::vector<std::string> inputs;
  std::string output;
};

struct BenchOptions {
  std::string model;
  std::vector<std::string> shapes;
  double seconds = 2;
};

void run(const RunOptions& options);
void bench(const BenchOptions& options);

/// Splits `name=value` at the first equals sign. `form` shows what was expected.
inline std::pair<std::string, std::string> split_assignment(const std::string& argument,
                                                            const std::string& form) {
  const std::size_t sign = argument.find('=');
  if (sign == std::string::npos)
    throw ValueError("expected " + form + ", got \"" + argument + "\"");
  return {argument.substr(0, sign), argument.substr(sign + 1)};
}

}  // namespace plait::cli
