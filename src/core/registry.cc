#include "plait/core/registry.h"

#include <map>
#include <mutex>

#include "core/fail.h"

namespace plait {
namespace {

/// A function is never called or destroyed under the lock, as it may use the registry itself.
struct Registry {
  std::mutex mutex;
  std::map<std::string, Function> functions;
};

Registry& registry() {
  static auto& instance = *new Registry;
  return instance;
}

[[noreturn]] void fail_unknown(const std::string& name) {
  fail<ValueError>(R"(no function is registered as "{}")", name);
}

}  // namespace

void register_function(const std::string& name, Function f, bool replaces) {
  if (!f) fail<ValueError>(R"(the function to register as "{}" is empty)", name);
  const std::lock_guard lock(registry().mutex);
  Function& entry = registry().functions[name];
  if (entry && !replaces) fail<ValueError>(R"(a function is already registered as "{}")", name);
  entry.swap(f);
}

void unregister_function(const std::string& name) {
  decltype(Registry::functions)::node_type removed;
  const std::lock_guard lock(registry().mutex);
  removed = registry().functions.extract(name);
  if (!removed) fail_unknown(name);
}

Function find_function(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  const auto found = registry().functions.find(name);
  return found != registry().functions.end() ? found->second : Function();
}

Value call_function(const std::string& name, const Tuple& arguments) {
  const Function f = find_function(name);
  if (!f) fail_unknown(name);
  return f(arguments);
}

std::vector<std::string> function_names() {
  const std::lock_guard lock(registry().mutex);
  std::vector<std::string> names;
  for (const auto& entry : registry().functions) names.push_back(entry.first);
  return names;
}

}  // namespace plait
