#include "plait/transforms/grad.h"

#include "ops/apply.h"
#include "ops/backward.h"
#include "plait/ops/creation.h"

namespace plait {
namespace {

void check_all_floating(const Value& primals) {
  if (const auto* tuple = primals.get_if<Tuple>()) {
    const std::size_t step = tuple->tag() == "dict" ? 2 : 1;
    for (std::size_t i = step - 1; i < tuple->size(); i += step) check_all_floating((*tuple)[i]);
  } else if (const auto* array = primals.get_if<Array>()) {
    if (!is_kind(array->dtype(), Kind::floating))
      fail<TypeError>("grad: needs floating arguments, got {}", array->type());
  } else if (!primals.is_none()) {
    fail<TypeError>("grad: needs floating arrays as arguments, got a plain number or a string");
  }
}

const Array& loss_of(const Value& result, bool has_aux) {
  const auto* tuple = result.get_if<Tuple>();
  if (has_aux && (!tuple || tuple->size() == 0))
    fail<TypeError>("grad: with has_aux, the function must return a tuple");
  const auto* loss = (has_aux ? (*tuple)[0] : result).get_if<Array>();
  if (!loss)
    fail<TypeError>(
        "grad: the function must return an array. To return more beside it, use has_aux");
  if (loss->ndim() != 0)
    fail<ShapeError>("grad: the function must return an array of no axes, got shape {}",
                     loss->shape());
  if (!is_kind(loss->dtype(), Kind::floating))
    fail<TypeError>("grad: the function must return a float, got {}", loss->dtype());
  return *loss;
}

}  // namespace

std::pair<Value, Value> value_and_gradient(const std::function<Value(const Value&)>& f,
                                           const Value& primals, bool has_aux) {
  Watch watch("grad");
  const auto scope = force_grad(watch.id());
  const Value tracked = map_arrays(primals, [&](const Array& primal) {
    Array view = whole_view(primal);
    watch.add(view);
    return view;
  });
  check_all_floating(primals);

  const Value result = f(tracked);
  const Array& loss = loss_of(result, has_aux);
  const std::vector<Array> gradients = watch.gradients(std::array{Seed{loss, ones_like(loss)}});
  auto gradient = gradients.begin();
  return {result, map_arrays(primals, [&](const Array& primal) {
            const Array& found = *gradient++;
            return found.is_null() ? zeros_like(primal) : found;
          })};
}

}  // namespace plait
