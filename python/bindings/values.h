#pragma once

// Nested Python objects as `Value`s, and Python functions on them.

#include "bindings.h"

namespace plait::python {

/// What a Python float becomes: itself, an array that takes the dtype of what it meets, or one of
/// the default float.
enum class Floats : std::uint8_t { numbers, arguments, arrays };

Value from_python(nb::handle object, Floats floats = Floats::numbers, int depth = 0);
nb::object to_python(const Value& value);

/// A Python function that any thread can call on values, and let go of.
class Callback {
 public:
  explicit Callback(nb::handle f);

  template <class... Values>
  Value operator()(const Values&... arguments) const {
    const nb::gil_scoped_acquire gil;
    return from_python((*f_)(to_python(arguments)...));
  }

  /// The same function, with the fields of a tuple as its arguments.
  Function spread() const;
  /// The function itself, for a caller that holds the GIL.
  nb::handle object() const { return *f_; }

 private:
  std::shared_ptr<nb::object> f_;
};

}  // namespace plait::python
