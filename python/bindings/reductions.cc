// Reductions and statistics, and the methods that stand for them.

#include "bindings.h"

namespace plait::python {
namespace {

const auto any_axis = [] { return "axis"_a = nb::none(); };
const auto keeps = [] { return "keepdims"_a = false; };

/// NumPy's functions call the method of the same name, with `out=None` and the like.
void check_unused(nb::handle dtype, nb::handle out) {
  if (!out.is_none() || !dtype.is_none())
    throw TypeError("this method takes no `dtype` and no `out`");
}

template <class Axis>
using Plain = Array (*)(const Array&, Axis, bool);

template <class Axis>
void bind_plain(nb::module_& m, nb::class_<Array>* array, const char* name, Plain<Axis> f,
                const char* doc) {
  m.def(name, f, "x"_a, any_axis(), nb::kw_only(), keeps(), WithoutGil(), doc);
  if (!array) return;
  array->def(
      name,
      [f](const Array& self, Axis axis, nb::handle dtype, nb::handle out, bool keep) {
        check_unused(dtype, out);
        return without_gil([&] { return f(self, axis, keep); });
      },
      any_axis(), nb::kw_only(), "dtype"_a = nb::none(), "out"_a = nb::none(), keeps(), doc);
}

void bind_total(nb::module_& m, nb::class_<Array>& array, const char* name,
                Array (*f)(const Array&, const Axes&, bool, MaybeDType), const char* doc) {
  m.def(
      name,
      [f](const Array& x, const Axes& axis, MaybeDType dtype, bool keep) {
        return f(x, axis, keep, dtype);
      },
      "x"_a, any_axis(), "dtype"_a = nb::none(), nb::kw_only(), keeps(), WithoutGil(), doc);
  array.def(
      name,
      [f](const Array& self, const Axes& axis, MaybeDType dtype, nb::handle out, bool keep) {
        check_unused(nb::none(), out);
        return without_gil([&] { return f(self, axis, keep, dtype); });
      },
      any_axis(), "dtype"_a = nb::none(), nb::kw_only(), "out"_a = nb::none(), keeps(), doc);
}

/// `ddof` is NumPy's name for `correction`.
void bind_spread(nb::module_& m, nb::class_<Array>* array, const char* name,
                 Array (*f)(const Array&, const Axes&, bool, double), const char* doc) {
  m.def(
      name,
      [f](const Array& x, const Axes& axis, double correction, double ddof, bool keep) {
        return f(x, axis, keep, correction + ddof);
      },
      "x"_a, any_axis(), nb::kw_only(), "correction"_a = 0.0, "ddof"_a = 0.0, keeps(), WithoutGil(),
      doc);
  if (!array) return;
  array->def(
      name,
      [f](const Array& self, const Axes& axis, nb::handle dtype, nb::handle out, double ddof,
          bool keep) {
        check_unused(dtype, out);
        return without_gil([&] { return f(self, axis, keep, ddof); });
      },
      any_axis(), nb::kw_only(), "dtype"_a = nb::none(), "out"_a = nb::none(), "ddof"_a = 0.0,
      keeps(), doc);
}

void bind_running(nb::module_& m, nb::class_<Array>& array, const char* name,
                  const char* short_name,
                  Array (*f)(const Array&, std::optional<int>, MaybeDType, bool), const char* doc) {
  for (const char* spelling : {name, short_name}) {
    m.def(spelling, f, "x"_a, any_axis(), "dtype"_a = nb::none(), nb::kw_only(),
          "include_initial"_a = false, WithoutGil(), doc);
  }
  array.def(
      short_name,
      [f](const Array& self, std::optional<int> axis, MaybeDType dtype) {
        return f(self, axis, dtype, false);
      },
      any_axis(), "dtype"_a = nb::none(), WithoutGil(), doc);
}

void bind_statistics(nb::module_& m) {
  for (const auto& [name, f] :
       {std::make_pair("quantile", quantile), {"nanquantile", nanquantile}}) {
    // A list of fractions must not be rounded to the default float.
    m.def(
        name,
        [f = f](const Array& x, nb::handle q, const Axes& axis, bool keep) {
          const OperandLike fractions =
              is_list(q) ? OperandLike{to_array(q, float64), {}} : nb::cast<OperandLike>(q);
          return without_gil([&] { return f(x, fractions, axis, keep); });
        },
        "x"_a, "q"_a, any_axis(), nb::kw_only(), keeps(),
        "The quantiles `q`, from 0 to 1, interpolated linearly. The `nan` form leaves NaN out.");
  }
  m.def("nancumsum", nancumsum, "x"_a, any_axis(), WithoutGil(), "Running sums, with NaN as 0.");
  m.def("nancumprod", nancumprod, "x"_a, any_axis(), WithoutGil(),
        "Running products, with NaN as 1.");
  m.def("cov", cov, "x"_a, nb::kw_only(), "rowvar"_a = true, "correction"_a = 1.0, WithoutGil(),
        "The covariance of the rows, or else of the columns.");
  const auto bind_close = [&](const char* name, auto f, const char* doc) {
    m.def(
        name,
        [f](const OperandLike& a, const OperandLike& b, double rtol, double atol, bool equal_nan) {
          return f(a, b, rtol, atol, equal_nan);
        },
        "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false, WithoutGil(), doc);
  };
  bind_close("isclose", isclose, "Where |a - b| <= atol + rtol * |b|.");
  bind_close("allclose", allclose, "Whether |a - b| <= atol + rtol * |b| everywhere.");
}

}  // namespace

void bind_reductions(nb::module_& m, nb::class_<Array>& array) {
  bind_total(m, array, "sum", sum, "The sum, added up pairwise.");
  bind_total(m, array, "prod", prod, "The product.");
  bind_plain(m, &array, "mean", mean, "The mean.");
  bind_plain(m, &array, "max", max, "The greatest element, or NaN if there is one.");
  bind_plain(m, &array, "min", min, "The least element, or NaN if there is one.");
  bind_plain(m, &array, "any", any, "Whether any element is not zero.");
  bind_plain(m, &array, "all", all, "Whether no element is zero.");
  bind_plain(m, &array, "argmax", argmax,
             "The index of the first greatest element, or of the first NaN.");
  bind_plain(m, &array, "argmin", argmin,
             "The index of the first least element, or of the first NaN.");
  bind_plain(m, nullptr, "count_nonzero", count_nonzero, "How many elements are not zero.");
  bind_plain(m, nullptr, "median", median, "The median.");
  bind_plain(m, nullptr, "nansum", nansum, "The sum, leaving NaN out.");
  bind_plain(m, nullptr, "nanprod", nanprod, "The product, leaving NaN out.");
  bind_plain(m, nullptr, "nanmean", nanmean, "The mean, leaving NaN out.");
  bind_plain(m, nullptr, "nanmax", nanmax, "The greatest element, leaving NaN out.");
  bind_plain(m, nullptr, "nanmin", nanmin, "The least element, leaving NaN out.");
  bind_plain(m, nullptr, "nanmedian", nanmedian, "The median, leaving NaN out.");
  bind_plain(m, nullptr, "nanargmax", nanargmax,
             "The index of the first greatest element, leaving NaN out.");
  bind_plain(m, nullptr, "nanargmin", nanargmin,
             "The index of the first least element, leaving NaN out.");
  bind_spread(m, &array, "var", var, "The variance. The divisor is the count less `correction`.");
  bind_spread(m, &array, "std", stddev,
              "The standard deviation. The divisor is the count less `correction`.");
  bind_spread(m, nullptr, "nanvar", nanvar, "The variance, leaving NaN out.");
  bind_spread(m, nullptr, "nanstd", nanstd, "The standard deviation, leaving NaN out.");
  bind_running(m, array, "cumulative_sum", "cumsum", cumulative_sum, "Running sums along an axis.");
  bind_running(m, array, "cumulative_prod", "cumprod", cumulative_prod,
               "Running products along an axis.");
  bind_statistics(m);
}

}  // namespace plait::python
