#include "ir/scalar_function.h"

namespace plait {
namespace {

template <class F>
constexpr ScalarInfo describe() {
  ScalarInfo row{F::name,          F::home,         F::accepts,      F::arity, TakesComplex<F>,
                 F::has_condition, F::returns_bool, F::returns_real, F::cost,  function_of<F>};
  if constexpr (requires { typename F::OnBools; }) row.on_bools = function_of<typename F::OnBools>;
  return row;
}

constexpr auto rows = tabulate_definitions([]<class F>(F) { return describe<F>(); });

}  // namespace

constinit const std::span<const ScalarInfo> scalar_table = rows;

}  // namespace plait
