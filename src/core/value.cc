#include "plait/core/value.h"

#include <array>

#include "core/destroy.h"
#include "core/fail.h"

namespace plait {
namespace {

void collect(const Value& value, std::vector<Array>& arrays, int depth) {
  if (const auto* array = value.get_if<Array>()) {
    arrays.push_back(*array);
  } else if (const auto* tuple = value.get_if<Tuple>()) {
    detail::check_nesting(depth);
    for (const Value& field : *tuple) collect(field, arrays, depth + 1);
  }
}

Value mapped(const Value& value, const std::function<Value(const Array&)>& replace, int depth) {
  if (const auto* array = value.get_if<Array>()) return replace(*array);
  const auto* tuple = value.get_if<Tuple>();
  if (!tuple) return value;
  detail::check_nesting(depth);
  SmallVector<Value, 4> fields;
  for (const Value& field : *tuple) fields.push_back(mapped(field, replace, depth + 1));
  return Tuple(tuple->tag(), fields);
}

}  // namespace

void detail::check_nesting(int depth) {
  constexpr int max_nesting = 1000;
  if (depth > max_nesting) fail<ValueError>("a value is nested more than {} deep", max_nesting);
}

detail::Ref<Tuple::Header> Tuple::allocate(std::string_view tag, std::size_t capacity) {
  detail::Ref header(new (::operator new(sizeof(Header) + capacity * sizeof(Value))) Header);
  header->tag = tag;
  return header;
}

Tuple::Tuple(std::string_view tag, std::initializer_list<Value> fields)
    : Tuple(tag, std::span(fields)) {}

void Tuple::Header::destroy(Header* header) {
  destroy_in_a_loop<&Header::next_to_destroy>(header, [](Header* dying) {
    std::destroy_n(dying->fields(), dying->size);
    dying->~Header();
    ::operator delete(dying);
  });
}

const Value& Tuple::operator[](std::size_t index) const {
  if (index >= size()) fail<IndexError>("a {} of {} has no field {}", tag(), size(), index);
  return begin()[index];
}

Value::Value() = default;
Value::Value(Scalar number) : content_(number) {}
Value::Value(std::string text) : content_(std::move(text)) {}
Value::Value(const char* text) : content_(std::string(text)) {}
Value::Value(Array array) : content_(std::move(array)) {}
Value::Value(Tuple tuple) : content_(std::move(tuple)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

Value Value::of_function(Function f) {
  if (!f) fail<ValueError>("a value cannot hold an empty function");
  Value value;
  value.content_ = std::make_shared<const Function>(std::move(f));
  return value;
}

void Value::fail_kind() const {
  constexpr std::array kinds{"none", "a number", "a string", "an array", "a tuple", "a function"};
  fail<TypeError>("a value holds {}, which is not what was asked of it", kinds[content_.index()]);
}

std::vector<Array> arrays_of(const Value& value) {
  std::vector<Array> arrays;
  collect(value, arrays, 0);
  return arrays;
}

Value map_arrays(const Value& value, const std::function<Value(const Array&)>& replace) {
  return mapped(value, replace, 0);
}

}  // namespace plait
