// The pointwise functions, straight from their table, and the operators.

#include "bindings.h"

namespace plait::python {
namespace {

/// Below this many elements, an op is over before another Python thread could use the GIL.
constexpr std::int64_t min_size_without_gil = 1 << 14;

/// Python objects as operands, which keep alive any arrays that were made for them.
class Operands {
 public:
  /// Returns false if one is neither a number nor an array.
  bool read(std::initializer_list<nb::handle> objects) {
    for (const nb::handle object : objects) {
      const Array* array = nb::isinstance<Array>(object) ? nb::inst_ptr<Array>(object) : nullptr;
      if (const std::optional<Scalar> number = array ? std::nullopt : as_number(object)) {
        list.push_back(*number);
        continue;
      }
      const bool is_sequence =
          nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
      if (!array) array = &made_.push_back(is_sequence ? to_array(object) : as_array(object));
      if (array->is_null()) return false;
      list.push_back(*array);
      is_large_ |= array->size() >= min_size_without_gil;
    }
    return true;
  }

  template <class F>
  decltype(auto) run(F f) const {
    std::optional<nb::gil_scoped_release> released;
    if (is_large_) released.emplace();
    return f();
  }

  SmallVector<Operand, 3> list;

 private:
  SmallVector<Array, 3> made_;
  bool is_large_ = false;
};

Array call(const PointwiseFunction& function, std::initializer_list<nb::handle> objects) {
  Operands operands;
  if (!operands.read(objects))
    throw TypeError(std::string(function.name()) + ": takes arrays and numbers");
  return operands.run([&] { return function(operands.list); });
}

Array call_operator(const PointwiseFunction& function, nb::handle a, nb::handle b) {
  Operands operands;
  if (!operands.read({a, b})) throw nb::next_overload();
  return operands.run([&] { return function(operands.list); });
}

nb::object update(const PointwiseFunction& function, nb::handle self, nb::handle other) {
  Operands operands;
  if (!operands.read({self, other})) throw nb::next_overload();
  operands.run([&] { function.update(*operands.list[0].array(), operands.list[1]); });
  return nb::borrow(self);
}

void bind_function(nb::module_& m, const PointwiseFunction& f) {
  using nb::handle;
  const std::string name(f.name());
  if (f.arity() == 1) m.def(name.c_str(), [f](handle x) { return call(f, {x}); });
  if (f.arity() == 2) m.def(name.c_str(), [f](handle a, handle b) { return call(f, {a, b}); });
  if (f.arity() == 3)
    m.def(name.c_str(), [f](handle a, handle b, handle c) { return call(f, {a, b, c}); });
}

void bind_operator(nb::class_<Array>& array, const std::string& name, const PointwiseFunction& f,
                   bool is_arithmetic) {
  using nb::handle;
  array.def(("__" + name + "__").c_str(),
            [f](handle a, handle b) { return call_operator(f, a, b); }, nb::is_operator());
  if (!is_arithmetic) return;
  array.def(("__r" + name + "__").c_str(),
            [f](handle a, handle b) { return call_operator(f, b, a); }, nb::is_operator());
  array.def(("__i" + name + "__").c_str(), [f](handle a, handle b) { return update(f, a, b); },
            nb::is_operator(),
            nb::sig(("def __i" + name + "__(self, other: object, /) -> Array").c_str()));
}

}  // namespace

void bind_pointwise(nb::module_& m, nb::module_& nn, nb::class_<Array>& array) {
  for (const PointwiseFunction& function : PointwiseFunction::all())
    bind_function(function.is_activation() ? nn : m, function);

  using Names = std::initializer_list<std::pair<const char*, const char*>>;
  for (const auto& [name, function] : Names{{"add", "add"},
                                            {"sub", "subtract"},
                                            {"mul", "multiply"},
                                            {"truediv", "divide"},
                                            {"floordiv", "floor_divide"},
                                            {"mod", "remainder"},
                                            {"pow", "pow"},
                                            {"and", "logical_and"},
                                            {"or", "logical_or"}}) {
    bind_operator(array, name, PointwiseFunction(function), true);
  }
  for (const auto& [name, function] : Names{{"eq", "equal"},
                                            {"ne", "not_equal"},
                                            {"lt", "less"},
                                            {"le", "less_equal"},
                                            {"gt", "greater"},
                                            {"ge", "greater_equal"}}) {
    bind_operator(array, name, PointwiseFunction(function), false);
  }
  for (const auto& [name, function] :
       Names{{"__neg__", "negative"}, {"__abs__", "abs"}, {"__invert__", "logical_not"}}) {
    array.def(name, [f = PointwiseFunction(function)](nb::handle x) { return call(f, {x}); });
  }
  array.def("__matmul__", matmul, nb::is_operator(), WithoutGil())
      .def(
          "__rmatmul__", [](const Array& b, const Array& a) { return matmul(a, b); },
          nb::is_operator(), WithoutGil());
}

}  // namespace plait::python
