// Nested Python arguments as `Value`s, and the transforms that take them.

#include "bindings.h"

namespace plait::python {
namespace {

/// What a Python float becomes.
enum class Floats : std::uint8_t { numbers, arguments, arrays };

/// Classes of named tuples, by the tag that stands for each.
nb::dict tuple_classes() {
  static const nb::handle classes = nb::dict().release();
  return nb::borrow<nb::dict>(classes);
}

std::string tag_of_named_tuple(nb::handle type) {
  std::string tag = "namedtuple " + std::to_string(reinterpret_cast<std::uintptr_t>(type.ptr()));
  tuple_classes()[tag.c_str()] = type;
  return tag;
}

Value from_python(nb::handle object, Floats floats, int depth = 0) {
  if (const Array* array = plait_array(object)) return *array;
  if (object.is_none()) return {};
  if (const std::optional<Scalar> number = as_number(object)) {
    if (number->dtype() != float64 || floats == Floats::numbers) return *number;
    return floats == Floats::arguments ? float_argument(number->as<double>()) : to_array(object);
  }
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);

  detail::check_nesting(depth);
  SmallVector<Value, 8> fields;
  if (nb::isinstance<nb::dict>(object)) {
    for (const auto [key, item] : nb::borrow<nb::dict>(object)) {
      fields.push_back(from_python(key, Floats::numbers, depth + 1));
      fields.push_back(from_python(item, floats, depth + 1));
    }
    return Tuple("dict", fields);
  }
  if (nb::isinstance<nb::tuple>(object) || nb::isinstance<nb::list>(object)) {
    for (const nb::handle item : object) fields.push_back(from_python(item, floats, depth + 1));
    if (nb::isinstance<nb::list>(object)) return Tuple("list", fields);
    const bool is_named = !PyTuple_CheckExact(object.ptr()) && nb::hasattr(object, "_fields");
    return is_named ? Tuple(tag_of_named_tuple(object.type()), fields) : Tuple("tuple", fields);
  }
  if (Array array = PyType_Check(object.ptr()) ? Array() : as_array(object); !array.is_null())
    return array;
  if (const std::optional<DType> dtype = as_dtype(object))
    return Tuple("dtype", {to_value(*dtype)});
  throw TypeError(
      "a transformed function takes and gives arrays, numbers, strings, dtypes and None, in "
      "tuples, lists and dicts. Capture this " +
      nb::cast<std::string>(nb::inst_name(object)) + " instead");
}

nb::object to_python(const Value& value) {
  if (const auto* array = value.get_if<Array>()) return from_array(*array);
  if (const auto* number = value.get_if<Scalar>()) return from_number(*number);
  if (const auto* text = value.get_if<std::string>()) return nb::cast(*text);
  if (value.is_none()) return nb::none();

  const auto& tuple = value.get<Tuple>();
  if (tuple.tag() == "dtype") return from_dtype(from_value<DType>(tuple[0]));
  if (tuple.tag() == "dict") {
    nb::dict items;
    for (std::size_t i = 0; i < tuple.size(); i += 2)
      items[to_python(tuple[i])] = to_python(tuple[i + 1]);
    return items;
  }
  nb::list items;
  for (const Value& field : tuple) items.append(to_python(field));
  if (tuple.tag() == "list") return items;
  return tuple.tag() == "tuple" ? nb::tuple(items) : tuple_classes()[nb::cast(tuple.tag())](*items);
}

/// With keywords, the arguments are a "call" of the positional ones and a dict.
Tuple pack_arguments(const nb::tuple& args, const nb::dict& kwargs) {
  const Value positional = from_python(args, Floats::arguments);
  return nb::len(kwargs) == 0 ? positional.get<Tuple>()
                              : Tuple("call", {positional, from_python(kwargs, Floats::arguments)});
}

Function on_packed_arguments(nb::handle f) {
  return [f](const Tuple& arguments) {
    const nb::gil_scoped_acquire gil;
    const nb::object result = arguments.tag() == "call"
                                  ? f(*to_python(arguments[0]), **to_python(arguments[1]))
                                  : f(*to_python(arguments));
    return from_python(result, Floats::numbers);
  };
}

nb::object call_compiled(const PlanCache& plans, nb::handle f, const nb::tuple& args,
                         const nb::dict& kwargs) {
  if (is_tracing()) return f(*args, **kwargs);
  const Tuple arguments = pack_arguments(args, kwargs);
  const Value result = without_gil([&] { return plans.call(on_packed_arguments(f), arguments); });
  return to_python(result);
}

/// Only the loss passes through a `Value`, so the auxiliary result can be any object.
std::pair<nb::object, nb::object> differentiate(nb::handle f, const nb::tuple& primals,
                                                bool has_aux) {
  nb::object result;
  const auto loss = [&](const Value& tracked) {
    const nb::gil_scoped_acquire gil;
    result = f(*to_python(tracked));
    if (has_aux && !(nb::isinstance<nb::tuple>(result) && nb::len(result) == 2)) {
      throw TypeError("grad: with has_aux, the function must return a pair");
    }
    return from_python(has_aux ? nb::object(result[0]) : result, Floats::arrays);
  };
  const Value arguments = from_python(primals, Floats::arrays);
  const Value gradients = without_gil([&] { return value_and_gradient(loss, arguments).second; });
  return {result, to_python(gradients)};
}

}  // namespace

void bind_transforms(nb::module_& m) {
  nb::class_<PlanCache>(m, "PlanCache", "The compiled forms of one function.")
      .def(nb::init<>())
      .def("call", call_compiled)
      .def("__len__", &PlanCache::size)
      .def("clear", &PlanCache::clear);
  m.def("value_and_gradient", differentiate,
        nb::sig("def value_and_gradient(f: object, primals: object, has_aux: bool, /) -> "
                "tuple[typing.Any, typing.Any]"),
        "What `grad` and `value_and_grad` are made of.");

  nb::class_<Graph>(m, "Graph", "What a function does, as primitives.")
      .def("op_names", &Graph::op_names, "The primitives that the results depend on, in order.")
      .def("kernel_count", &Graph::kernel_count, "How many kernels it runs as once it is compiled.")
      .def("to_dot", &Graph::to_dot, "Graphviz source.");
  m.def(
      "trace",
      [](nb::handle f, const nb::args& args, const nb::kwargs& kwargs) {
        return Graph(on_packed_arguments(f), pack_arguments(args, kwargs));
      },
      "f"_a, "args"_a, "kwargs"_a,
      "The graph of a call. Nothing is computed, and no array changes.");
}

}  // namespace plait::python
