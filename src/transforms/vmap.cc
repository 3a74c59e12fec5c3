#include "plait/transforms/vmap.h"

#include <algorithm>

#include "core/axes.h"
#include "transforms/closure.h"
#include "transforms/lanes.h"
#include "transforms/trees.h"

namespace plait {
namespace {

std::optional<int> axis_of(const Value& given, int rank) {
  if (given.is_none()) return std::nullopt;
  const auto* number = given.get_if<Scalar>();
  if (!number || number->dtype() != int64)
    fail<TypeError>("vmap: an axis must be an integer or none");
  return normalize_axis("vmap", number->bits(), rank);
}

/// The order of axes that brings one to the front.
Dims fronting(int axis, int rank) {
  Dims order = all_axes(rank);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  return order;
}

}  // namespace

Value detail::vmap(const Function& f, const Tuple& arguments, const Value& in_axes,
                   const Value& out_axes, std::optional<std::int64_t> lanes) {
  const Arrays given = arrays_of(arguments);
  std::vector<std::optional<int>> axes;
  for (const Value& axis :
       parts_like("vmap: in_axes must be nested as the arguments are", arguments, in_axes, true)) {
    const Array& x = given[axes.size()];
    if (!axes.emplace_back(axis_of(axis, x.ndim()))) continue;
    const std::int64_t size = x.shape(*axes.back());
    if (lanes.value_or(size) != size)
      fail<ShapeError>("vmap: maps over {} lanes, but axis {} of {} has {}", *lanes, *axes.back(),
                       x.shape(), size);
    lanes = size;
  }
  if (!lanes || *lanes < 0)
    fail<ValueError>("vmap: needs an array to map over, or an axis_size of 0 or more");

  Value structure;
  const auto on_one_lane = [&](const Arrays& mapped) {
    Parts next(mapped);
    Arrays all = given;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = axes[i] ? next.next() : all[i];
    return arrays_of(structure =
                         with_numbers_as_arrays(f(with_arrays(arguments, all).get<Tuple>())));
  };
  const Arrays results = as_one_plan([&] {
    Arrays mapped;
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (axes[i]) mapped.push_back(permute_dims(given[i], fronting(*axes[i], given[i].ndim())));
    }
    std::vector<bool> varies;
    Arrays found =
        map_lanes(mapped, std::vector(mapped.size(), true), *lanes, on_one_lane, &varies);
    for (std::size_t i = 0;
         const Value& place :
         parts_like("vmap: out_axes must be nested as the result is", structure, out_axes, true)) {
      const std::optional<int> axis = axis_of(place, found[i].ndim());
      if (!axis && varies[i])
        fail<ValueError>("vmap: result {} differs between lanes, so its out_axes cannot be none",
                         i);
      if (!axis && *lanes == 0)
        fail<ValueError>("vmap: there are no lanes, so the out_axes of result {} cannot be none",
                         i);
      found[i] = axis ? permute_dims(found[i], inverse_order(fronting(*axis, found[i].ndim())))
                      : Array(found[i][0]);
      ++i;
    }
    return found;
  });
  return with_arrays(structure, results);
}

}  // namespace plait
