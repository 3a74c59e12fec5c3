#include "values.h"

#include <nanobind/stl/string.h>

namespace plait::python {
namespace {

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

}  // namespace

Value from_python(nb::handle object, Floats floats, int depth) {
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
  if (value.get_if<Function>()) {
    return nb::cpp_function([value](const nb::args& args) {
      return to_python(value.get<Function>()(from_python(args).get<Tuple>()));
    });
  }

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
  const nb::object tag = nb::cast(tuple.tag());
  return tuple_classes().contains(tag) ? tuple_classes()[tag](*items) : nb::tuple(items);
}

Callback::Callback(nb::handle f)
    : f_(new nb::object(nb::borrow(f)), [](nb::object* held) {
        if (!nb::is_alive()) return;
        const nb::gil_scoped_acquire gil;
        delete held;
      }) {}

Function Callback::spread() const {
  return [f = f_](const Tuple& arguments) {
    const nb::gil_scoped_acquire gil;
    return from_python((*f)(*to_python(arguments)));
  };
}

}  // namespace plait::python
