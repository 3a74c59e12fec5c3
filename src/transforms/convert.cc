#include "plait/transforms/convert.h"

namespace plait {

Value Convert<Axes>::to(const Axes& axes) {
  if (!axes.list || axes.list->size() == 1) return axes.list ? Value((*axes.list)[0]) : Value();
  std::vector<Value> fields(axes.list->begin(), axes.list->end());
  return Tuple("tuple", fields);
}

Axes Convert<Axes>::from(const Value& value) {
  if (!value.get_if<Tuple>()) return value.is_none() ? Axes() : Axes(value.get<Scalar>().bits());
  Dims list;
  for (const Value& field : value.get<Tuple>()) list.push_back(field.get<Scalar>().bits());
  return list;
}

Value Convert<NamedArrays>::to(const NamedArrays& items) {
  std::vector<Value> fields;
  for (const auto& [name, array] : items) fields.insert(fields.end(), {name, array});
  return Tuple("dict", fields);
}

NamedArrays Convert<NamedArrays>::from(const Value& value) {
  const auto& fields = value.get<Tuple>();
  NamedArrays items;
  for (std::size_t i = 0; i < fields.size(); i += 2)
    items.emplace_back(fields[i].get<std::string>(), fields[i + 1].get<Array>());
  return items;
}

}  // namespace plait
