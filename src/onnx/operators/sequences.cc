// Sequences and optionals. Their structure is part of a plan's key, as shapes are.

#include "onnx/operators/common.h"
#include "plait/transforms/convert.h"

namespace plait::onnx {
namespace {

using Items = std::vector<Array>;

Items items_of(const Call& call) {
  if (!call.value(0).get_if<Tuple>()) fail<TypeError>("input 0 must be a sequence");
  return from_value<Items>(call.value(0));
}

Results sequence(const Items& items) { return {to_value(items)}; }

/// Input `i` as one of `count` places. If it is left out, the last.
std::int64_t position(const Call& call, std::size_t i, std::int64_t size, std::int64_t count) {
  const std::int64_t given = call.has_input(i) ? call.number(i) : count - 1;
  const std::int64_t place = given < 0 ? given + size : given;
  if (place < 0 || place >= count)
    fail<IndexError>("position {} is out of range for a sequence of {}", given, size);
  return place;
}

Results at(const Call& call) {
  const Items items = items_of(call);
  return items[position(call, 1, std::ssize(items), std::ssize(items))];
}

Results insert(const Call& call) {
  Items items = items_of(call);
  items.insert(items.begin() + position(call, 2, std::ssize(items), std::ssize(items) + 1),
               call[1]);
  return sequence(items);
}

Results erase(const Call& call) {
  Items items = items_of(call);
  items.erase(items.begin() + position(call, 1, std::ssize(items), std::ssize(items)));
  return sequence(items);
}

Results join(const Call& call) {
  const Items items = items_of(call);
  if (items.empty()) fail<ValueError>("the sequence is empty");
  const bool is_new = call.flag("new_axis");
  const int axis = call.axis(0, items[0].ndim() + is_new);
  return is_new ? stack(items, axis) : concat(items, axis);
}

Results split_to_sequence(const Call& call) {
  const Array& x = call[0];
  const int axis = call.axis(0, x.ndim());
  if (!call.has_input(1) && !call.flag("keepdims", true)) return sequence(unstack(x, axis));
  if (call.has_input(1) && call[1].ndim() > 0) return sequence(parts(x, axis, call.integers(1)));
  const std::int64_t size = call.has_input(1) ? call.number(1) : 1;
  if (size < 1) fail<ValueError>("cannot split into parts of {}", size);
  Dims sizes(x.shape(axis) / size, size);
  if (x.shape(axis) % size != 0) sizes.push_back(x.shape(axis) % size);
  return sequence(parts(x, axis, sizes));
}

Results get_element(const Call& call) {
  if (call.value(0).is_none()) fail<ValueError>("the optional is empty");
  return {call.value(0)};
}

constexpr auto sequence_table = std::to_array<Operator>({
    {"ConcatFromSequence", join},
    {"Optional", [](const Call& c) { return Results{c.has_input(0) ? c.value(0) : Value()}; }},
    {"OptionalGetElement", get_element},
    {"OptionalHasElement",
     [](const Call& c) -> Results { return full({}, c.has_input(0) && !c.value(0).is_none()); }, 0,
     Nature::reads_shape},
    {"SequenceAt", at, 1U << 1},
    {"SequenceConstruct", [](const Call& c) { return sequence(c.arrays_from(0)); }},
    {"SequenceEmpty", [](const Call&) { return sequence({}); }},
    {"SequenceErase", erase, 1U << 1},
    {"SequenceInsert", insert, 1U << 2},
    {"SequenceLength", [](const Call& c) -> Results { return full({}, std::ssize(items_of(c))); },
     0, Nature::reads_shape},
    {"SplitToSequence", split_to_sequence, 1U << 1},
});

}  // namespace

Family sequence_operators() { return sequence_table; }

}  // namespace plait::onnx
