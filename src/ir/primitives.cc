#include "ir/primitives.h"

#include "core/arithmetic.h"
#include "ir/operator.h"

namespace plait {

std::string_view Op::name() const {
  if (const auto* pointwise = get_if<primitive::Pointwise>()) return info(pointwise->function).name;
  if (const auto* reduce = get_if<primitive::Reduce>()) {
    if (reduce->combine == function_of<scalar::Add>) return "sum";
    if (reduce->combine == function_of<scalar::Multiply>) return "prod";
    return reduce->combine == function_of<scalar::Maximum> ? "max" : "min";
  }
  if (const auto* search = get_if<primitive::ArgReduce>()) {
    return search->combine == function_of<scalar::Maximum> ? "argmax" : "argmin";
  }
  if (const auto* external = get_if<primitive::External>()) return external->routine->name;
  if (const auto* call = get_if<primitive::Call>()) return call->target->name;
  return visit([]<class P>(const P&) -> std::string_view { return P::name; });
}

std::uint64_t Op::hash() const {
  // Covers the attributes that tell apart the many nodes which an unrolled loop makes.
  std::int64_t detail = 0;
  if (const auto* pointwise = get_if<primitive::Pointwise>())
    detail = static_cast<int>(pointwise->function);
  if (const auto* reduce = get_if<primitive::Reduce>()) detail = static_cast<int>(reduce->combine);
  if (const auto* external = get_if<primitive::External>())
    detail = reinterpret_cast<std::intptr_t>(external->routine);
  if (const auto* iota = get_if<primitive::Iota>()) detail = iota->start.bits();
  if (const auto* full = get_if<primitive::Full>()) detail = full->value.bits();
  if (const auto* slice = get_if<primitive::Slice>()) detail = slice->start;
  if (const auto* view = get_if<primitive::Restride>()) detail = view->region.offset;
  if (const auto* update = get_if<primitive::Update>()) detail = update->region.offset;
  if (const auto* constant = get_if<primitive::Constant>()) {
    detail = reinterpret_cast<std::intptr_t>(constant->value.handle().get());
  }
  return mix_hash(mix_hash(0, static_cast<std::int64_t>(primitive_.index())), detail);
}

}  // namespace plait
