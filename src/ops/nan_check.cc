#include "ops/nan_check.h"

#include <algorithm>

#include "core/axes.h"
#include "plait/ops/gradients.h"

namespace plait {
namespace {

thread_local int open_scopes = 0;

bool has_nan(const Array* x) {
  if (!is_kind(x->dtype(), Kind::inexact) || x->size() == 0) return false;
  const Array flags = evaluate(primitive::Pointwise{function_of<scalar::IsNan>}, {x});
  const primitive::Reduce any{function_of<scalar::Add>, axis_mask("any", Axes(), x->ndim()), bool_};
  return (flags.size() == 1 ? flags : evaluate(any, {&flags})).item<bool>();
}

}  // namespace

NanCheck::NanCheck() { ++open_scopes; }
NanCheck::~NanCheck() { --open_scopes; }

bool is_checking_nans() { return open_scopes > 0; }

void check_nans(const Op& op, const Inputs& inputs, const Array& result) {
  if (inputs.empty() || !has_nan(&result) || std::any_of(inputs.begin(), inputs.end(), has_nan))
    return;
  fail<NanError>("{} made the first NaN, from {}", op.name(),
                 listed(inputs, [](const Array* input) { return to_string(input->type()); }));
}

}  // namespace plait
