#include "onnx/known_values.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/storage.h"
#include "plait/core/memory.h"

namespace plait::onnx {

std::size_t KnownValues::Hash::operator()(const Dims& key) const {
  std::uint64_t hash = 0;
  for (const std::int64_t word : key) hash = mix_hash(hash, word);
  return hash;
}

bool is_constant(const Value& value) {
  if (const auto* x = value.get_if<Array>())
    return !x->is_traced() && x->body().storage->is_immutable();
  const auto* items = value.get_if<Tuple>();
  return !items || std::all_of(items->begin(), items->end(), is_constant);
}

Value KnownValues::adopt(const Value& value) {
  if (const auto* x = value.get_if<Array>()) return adopt_array(*x);
  return map_arrays(value, [&](const Array& x) { return adopt_array(x); });
}

Array KnownValues::adopt_array(const Array& x) {
  detail::freeze(x);
  constexpr std::int64_t max_bytes = 64;
  const std::int64_t bytes = x.size() * item_size(x.dtype());
  if (x.ndim() > 1 || bytes > max_bytes || !x.layout().is_row_major()) return x;
  Dims key{static_cast<std::int64_t>(x.dtype()), x.ndim() == 0 ? -1 : x.size()};
  key.resize(2 + divide_up(bytes, sizeof(std::int64_t)));
  std::memcpy(key.data() + 2, read_on_host(x, "run"), bytes);
  return by_content_.try_emplace(std::move(key), x).first->second;
}

Results KnownValues::find(std::int64_t kind, bool reads_shape_only,
                          std::span<const Value* const> inputs, FunctionRef<Results()> compute) {
  const auto computed = [&] {
    const Tracer::Pause pause;
    Results results = compute();
    for (Value& result : results) result = adopt(result);
    return results;
  };
  // Every known array lives as long as this does, so its address names it.
  Dims key{kind};
  for (const Value* input : inputs) {
    const Array* x = input ? input->get_if<Array>() : nullptr;
    if (input && !x) return computed();
    if (x && reads_shape_only) key.append(x->shape().begin(), x->shape().end());
    key.push_back(x && !reads_shape_only ? reinterpret_cast<std::intptr_t>(x->handle().get()) : -1);
  }
  if (const auto found = by_inputs_.find(key); found != by_inputs_.end()) return found->second;
  return by_inputs_.emplace(std::move(key), computed()).first->second;
}

}  // namespace plait::onnx
