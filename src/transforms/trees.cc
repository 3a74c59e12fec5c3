#include "transforms/trees.h"

#include "core/element.h"
#include "core/fail.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/transforms/compile.h"
#include "transforms/signature.h"

namespace plait {
namespace {

std::string described(const Value& value) {
  if (const auto* tuple = value.get_if<Tuple>()) {
    const std::string_view tag = tuple->tag().substr(0, tuple->tag().find(' '));
    return text("a {} of {}", tag, tuple->size() / (tag == "dict" ? 2 : 1));
  }
  return value.get_if<Array>()    ? "an array"
         : value.get_if<Scalar>() ? "a number"
         : value.is_none()        ? "none"
                                  : "a string";
}

bool is_same_key(const Value& a, const Value& b) {
  Signature first;
  Signature second;
  Arrays unused;
  first.add(a, unused);
  second.add(b, unused);
  return first == second;
}

struct Matcher {
  [[noreturn]] void fail_at(const Value& structure, const Value& value) const {
    fail<TypeError>("{}: got {} in the place of {}", what, described(value), described(structure));
  }

  /// The field of a dict with a key, which is likely to be at `guess`.
  const Value& field(const Tuple& dict, const Value& key, std::size_t guess) const {
    for (std::size_t i = 0; i < dict.size(); i += 2) {
      const std::size_t place = (guess + i) % dict.size();
      if (is_same_key(dict[place], key)) return dict[place + 1];
    }
    fail<TypeError>("{}: got a dict with other keys", what);
  }

  void match(const Value& structure, const Value& value, int depth) {
    const auto* mine = structure.get_if<Tuple>();
    const auto* theirs = value.get_if<Tuple>();
    if (structure.get_if<Array>()) {
      if (theirs) fail_at(structure, value);
      parts.push_back(value);
    } else if (mine && !theirs && mine->tag() != "dtype") {
      if (!is_prefix && !value.is_none()) fail_at(structure, value);
      parts.insert(parts.end(), arrays_of(structure).size(), value);
    } else if (structure.get_if<std::string>() || (mine && mine->tag() == "dtype")) {
      if (!is_prefix && !value.is_none() && !is_same_key(structure, value))
        fail<TypeError>("{}: a string or a dtype cannot change", what);
    } else if (mine && theirs) {
      detail::check_nesting(depth);
      const bool is_dict = mine->tag() == "dict";
      if (mine->size() != theirs->size() || is_dict != (theirs->tag() == "dict"))
        fail_at(structure, value);
      for (std::size_t i = 0; i < mine->size(); i += is_dict ? 2 : 1)
        match((*mine)[is_dict ? i + 1 : i], is_dict ? field(*theirs, (*mine)[i], i) : (*theirs)[i],
              depth + 1);
    } else if (structure.is_none() && !is_prefix && !arrays_of(value).empty()) {
      fail_at(structure, value);
    }
  }

  std::string_view what;
  bool is_prefix;
  std::vector<Value> parts{};
};

}  // namespace

Value with_numbers_as_arrays(const Value& value, bool marks_integers) {
  if (const auto* number = value.get_if<Scalar>()) {
    if (number->dtype() == float64) return float_argument(number->as<double>());
    Array array = asarray(*number);
    array.body().is_weak = marks_integers && array.dtype() == int64;
    return array;
  }
  const auto* tuple = value.get_if<Tuple>();
  if (!tuple || tuple->tag() == "dtype") return value;
  std::vector<Value> fields;
  for (const Value& field : *tuple) {
    const bool is_key = tuple->tag() == "dict" && fields.size() % 2 == 0;
    fields.push_back(is_key ? field : with_numbers_as_arrays(field, marks_integers));
  }
  return Tuple(tuple->tag(), fields);
}

Value with_arrays(const Value& structure, const Arrays& arrays) {
  auto next = arrays.begin();
  return map_arrays(structure, [&](const Array&) { return to_value(*next++); });
}

std::vector<Value> parts_like(std::string_view what, const Value& structure, const Value& value,
                              bool is_prefix) {
  Matcher matcher{what, is_prefix};
  matcher.match(structure, value, 0);
  return std::move(matcher.parts);
}

Arrays arrays_like(std::string_view what, const Value& structure, const Value& value) {
  Arrays arrays;
  for (const Value& part : parts_like(what, structure, with_numbers_as_arrays(value, true))) {
    if (!part.get_if<Array>())
      fail<TypeError>("{}: got {} in the place of an array", what, described(part));
    arrays.push_back(part.get<Array>());
  }
  return arrays;
}

Arrays derivatives_like(std::string_view what, const Value& structure, const Value& value) {
  const std::vector<Value> parts = parts_like(what, structure, value);
  Arrays derivatives = arrays_of(structure);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Array like = std::exchange(derivatives[i], {});
    if (parts[i].is_none() || !is_kind(like.dtype(), Kind::inexact)) continue;
    const Array given = with_numbers_as_arrays(parts[i]).get<Array>();
    if (given.shape() != like.shape())
      fail<ShapeError>("{}: got {} in the place of {}", what, given.type(), like.type());
    if (kind_rank(given.dtype()) > kind_rank(like.dtype()))
      fail<TypeError>("{}: got {} in the place of {}", what, given.type(), like.type());
    derivatives[i] = astype(given, like.dtype(), given.body().is_weak);
  }
  return derivatives;
}

const Tuple& pair_of(std::string_view what, const Value& value) {
  const auto* pair = value.get_if<Tuple>();
  if (!pair || pair->size() != 2 || pair->tag() == "dict")
    fail<TypeError>("{}, got {}", what, described(value));
  return *pair;
}

}  // namespace plait
