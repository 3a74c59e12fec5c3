#pragma once

// Functions on values, by name, shared by C++, C and Python. A model that is loaded later uses the
// one named "domain.Operator" for each node of that operator: it gets the node's inputs and then a
// "dict" of its attributes, and gives the output, or a "tuple" of them.

#include <string>
#include <vector>

#include "plait/core/value.h"

namespace plait {

/// Throws if the name is taken, unless `replaces`.
PLAIT_API void register_function(const std::string& name, Function f, bool replaces = false);
/// Models that use it keep it. Throws if there is none.
PLAIT_API void unregister_function(const std::string& name);
/// Empty if there is none.
PLAIT_API Function find_function(const std::string& name);
/// Throws if there is none.
PLAIT_API Value call_function(const std::string& name, const Tuple& arguments);
PLAIT_API std::vector<std::string> function_names();

}  // namespace plait
