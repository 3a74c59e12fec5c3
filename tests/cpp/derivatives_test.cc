#include <cmath>

#include "testing.h"

namespace {

using Pair = std::pair<Array, Array>;

TEST(Derivatives, JvpAndVjpTakeNestedValues) {
  const auto f = [](const Pair& p) { return std::vector{p.first * p.second, p.first}; };
  const Pair at{pt::asarray(2.0), pt::asarray(3.0)};
  const auto [value, tangent] = pt::jvp(f, at, {pt::asarray(1.0), pt::asarray(10.0)});
  EXPECT_EQ(value[0].item<double>(), 6);
  EXPECT_EQ(tangent[0].item<double>(), 23);
  const auto gradient = pt::vjp(f, at).second({pt::ones({}), Array()});
  EXPECT_EQ(gradient.first.item<double>(), 3);
  EXPECT_EQ(gradient.second.item<double>(), 2);
}

TEST(Derivatives, JacobiansAndHessians) {
  const Array x = pt::asarray({1.0, 2.0});
  const auto f = [](const Array& a, const Array& b) { return pt::sum(a * a * b); };
  EXPECT_EQ(numbers(pt::hessian(f)(x, x)), (Numbers{2, 0, 0, 4}));
  const auto blocks = pt::hessian<0, 1>(f)(x, x);
  EXPECT_EQ(numbers(std::get<1>(std::get<0>(blocks))), (Numbers{2, 0, 0, 4}));
  const auto named = [](const Array& a) {
    return std::map<std::string, Array>{{"head", a[0] * 3}};
  };
  EXPECT_EQ(numbers(pt::jacobian(named)(x).at("head")), (Numbers{3, 0}));
  EXPECT_EQ(numbers(pt::compile(pt::jacfwd(named))(x).at("head")), (Numbers{3, 0}));
}

TEST(Derivatives, RulesOfTheUsersOwn) {
  const auto rounded =
      pt::custom_jvp([](const Array& x) { return pt::round(x); },
                     [](const Array& x, const Array& t) { return Pair(pt::round(x), t); });
  EXPECT_EQ(pt::grad(pt::compile(rounded))(pt::asarray(0.3)).item<double>(), 1);

  const auto product = [](const Array& a, const Array& b) { return a * b; };
  const auto one_sided = pt::custom_vjp(
      product, [](const Array& a, const Array& b) { return Pair(a * b, b); },
      [](const Array& b, const Array& g) { return Pair(g * b, {}); });
  const std::tuple at{pt::asarray(2.0, pt::float64), pt::asarray(3.0, pt::float64)};
  pt::check_grads(pt::checkpoint(product), at);
  EXPECT_NE(message_of<pt::GradientError>([&] {
              pt::check_grads(one_sided, at);
            }).find("array 1 is missing"),
            std::string::npos);
}

TEST(Derivatives, DebugNansNamesTheOp) {
  const auto scope = pt::debug_nans();
  EXPECT_EQ(message_of<pt::NanError>([] { pt::log(-pt::ones({2})); }),
            "log made the first NaN, from float32 (2,)");
}

TEST(Vmap, MapsChosenAxes) {
  const Array x = pt::asarray({{1.0, 2.0}, {3.0, 4.0}});
  const auto f = [](const Array& column, const Array& weights, int power) {
    return pt::pow(column, power) * weights;
  };
  EXPECT_EQ(numbers(pt::vmap(f, {1, std::nullopt, std::nullopt}, 1)(x, x[0], 2)),
            (Numbers{1, 4, 18, 32}));
  EXPECT_EQ(numbers(pt::vmap(pt::grad([](const Array& row) { return pt::prod(row); }))(x)),
            (Numbers{2, 1, 4, 3}));
}

TEST(ControlFlow, LoopsAndBranchesGoByLane) {
  const auto doubled_past_ten = [](const Array& x) {
    const auto goes_on = [](const Pair& state) { return state.first < 10; };
    const auto step = [](const Pair& state) { return Pair(state.first * 2, state.second + 1); };
    const auto [value, steps] = pt::while_loop(goes_on, step, std::pair(x, 0), 8);
    return pt::cond(steps > 0, pt::positive, pt::negative, value);
  };
  const Array x = pt::asarray({1.0, 6.0, 20.0});
  EXPECT_EQ(numbers(pt::vmap(doubled_past_ten)(x)), (Numbers{16, 12, -20}));
  EXPECT_EQ(numbers(pt::compile(pt::vmap(pt::grad(doubled_past_ten)))(x)), (Numbers{16, 2, -1}));
}

TEST(ControlFlow, ScanStacksItsOutputs) {
  const auto add = [](const Array& total, const Array& x) { return Pair(total + x, total); };
  const auto [total, before] = pt::scan(add, 0.0, pt::asarray({1.0, 2.0, 3.0}), {.reverse = true});
  EXPECT_EQ(total.item<double>(), 6);
  EXPECT_EQ(numbers(before), (Numbers{5, 3, 0}));
  const auto count = [](const Array& n, const Array&) { return Pair(n + 1, {}); };
  EXPECT_EQ(pt::scan(count, 0, Array(), {.length = 7}).first.item<int>(), 7);
}

}  // namespace
