#pragma once

// The primitives, as data. Each has a type rule in type_rules.cc, rules for its gradient, its
// tangent and its batches in ops/, and a kernel in each back end. All are chosen by overloading, so
// a missing one does not compile.

#include <array>
#include <span>
#include <string_view>
#include <variant>

#include "core/axes.h"
#include "ir/routine.h"
#include "ir/scalar_function.h"
#include "plait/core/array.h"

namespace plait {

/// How a window slides along one spatial axis. The padding is not part of the input.
struct WindowAxis {
  std::int64_t extent() const { return std::int64_t{size - 1} * dilation + 1; }
  /// How many places the window has on an input of `length`.
  std::int64_t places(std::int64_t length) const {
    return (length + pad_before + pad_after - extent() + stride) / stride;
  }
  bool operator==(const WindowAxis&) const = default;

  std::int32_t size = 1;
  std::int32_t stride = 1;
  std::int32_t dilation = 1;
  std::int32_t pad_before = 0;
  std::int32_t pad_after = 0;
};

/// One entry for each spatial axis, of which there are three at most.
using Window = SmallVector<WindowAxis, 3>;

class Operator;

template <class P, class... Ps>
concept is_one_of = (std::is_same_v<P, Ps> || ...);

namespace primitive {

// Sources

/// A graph's input.
struct Input {
  static constexpr auto name = "input";
  bool operator==(const Input&) const { return false; }
};

/// An array that never changes.
struct Constant {
  static constexpr auto name = "constant";
  bool operator==(const Constant& other) const { return value.is(other.value); }
  Array value;
};

struct Full {
  static constexpr auto name = "full";
  bool operator==(const Full&) const = default;
  Shape shape;
  DType dtype;
  Device device;
  Scalar value;
  /// Whether every element is replaced before any is read, so that a plan need not set them.
  bool is_blank = false;
};

/// `start + i * step`, in a real compute type.
struct Iota {
  static constexpr auto name = "iota";
  bool operator==(const Iota&) const = default;
  std::int64_t size;
  Scalar start;
  Scalar step;
  DType dtype;
  Device device;
};

/// (key): random numbers that depend on the key, two uint64 words, and on each element's place
/// alone. Any leading axes of the key come before `shape`, with a draw for each.
///
/// Philox 4x32-10 is keyed by the first word, and its counter is (n, the second word). Each group
/// of 16 values of n gives 64 words, taken as the first word of each, then the second, and so on. A
/// 32-bit element is one of those, and the 64-bit element i is words i and i + 32. An integer uses
/// one 64-bit element, or two for a range of 2^24 or more, so its bias is under 2^-40.
struct Random {
  /// Floats are float32 or float64: uniform in [0, 1), or standard normal. The others have 64 bits.
  enum class Distribution : std::uint8_t { uniform, normal, integers, permutation };
  static constexpr auto name = "random";
  bool operator==(const Random&) const = default;
  Distribution distribution;
  Shape shape;
  DType dtype;
  /// Integers are in [low, low + range), modulo 2^64. A range of 0 is all of them.
  std::uint64_t low = 0;
  std::uint64_t range = 0;
  /// Whether the key is the default generator's next, so that each lane of a `vmap` would get its
  /// own.
  bool is_fresh = false;
};

// Pointwise

/// The inputs have one dtype, and broadcast. The result follows their order in memory.
struct Pointwise {
  static constexpr auto name = "pointwise";
  bool operator==(const Pointwise&) const = default;
  ScalarFunction function;
};

/// A dense copy, cast to `dtype`, with its axes nested as in `order`.
struct Copy {
  static constexpr auto name = "copy";
  bool operator==(const Copy&) const = default;
  DType dtype;
  Dims order;
};

/// A dense copy on another device, with its axes nested as the input's are.
struct Transfer {
  static constexpr auto name = "to_device";
  bool operator==(const Transfer&) const = default;
  Device device;
};

// Views: a new layout over the input's elements, which needs no kernel.

struct View {
  bool operator==(const View&) const = default;
};

/// The input's strides must be able to express the new shape.
struct Reshape : View {
  static constexpr auto name = "reshape";
  bool operator==(const Reshape&) const = default;
  Shape shape;
};

struct Permute : View {
  static constexpr auto name = "permute";
  bool operator==(const Permute&) const = default;
  Dims axes;
};

struct Broadcast : View {
  static constexpr auto name = "broadcast";
  bool operator==(const Broadcast&) const = default;
  Shape shape;
};

/// `count` elements of one axis, from `start` and `step` apart.
struct Slice : View {
  static constexpr auto name = "slice";
  bool operator==(const Slice&) const = default;
  int axis;
  std::int64_t start;
  std::int64_t step;
  std::int64_t count;
};

/// Joins the last two axes, which have one size, into their diagonal.
struct Diagonal : View {
  static constexpr auto name = "diagonal";
  bool operator==(const Diagonal&) const = default;
};

/// The elements of a vector that a layout picks. Only zero strides may pick one twice.
struct Restride : View {
  static constexpr auto name = "restride";
  bool operator==(const Restride&) const = default;
  Layout region;
};

// Movement

/// (vector, values): the vector with the elements that `region` picks replaced.
struct Update {
  static constexpr auto name = "update";
  bool operator==(const Update&) const = default;
  Layout region;
};

struct Concat {
  static constexpr auto name = "concat";
  bool operator==(const Concat&) const = default;
  int axis;
};

/// (x, int64 indices): `result[i, j, k] = x[i, indices[i, j, k], k]`. Negative indices count from
/// the end. The shapes agree on the other axes.
struct Gather {
  static constexpr auto name = "gather";
  bool operator==(const Gather&) const = default;
  int axis;
};

/// (x, values, int64 indices): `x`, with each value added to the element that `Gather` would pick,
/// or put in its place. In that case the last of repeated indices wins.
struct Scatter {
  static constexpr auto name = "scatter";
  bool operator==(const Scatter&) const = default;
  int axis;
  bool adds;
};

// Reductions. Each reduced axis stays, with size 1.

/// Casts to `dtype`, and folds with add, multiply, maximum or minimum. A product has one axis.
struct Reduce {
  static constexpr auto name = "reduce";
  bool operator==(const Reduce&) const = default;
  ScalarFunction combine;
  AxisMask axes;
  DType dtype;
};

/// The index of the first maximum or minimum, or of the first NaN.
struct ArgReduce {
  static constexpr auto name = "arg_reduce";
  bool operator==(const ArgReduce&) const = default;
  ScalarFunction combine;
  int axis;
};

// Along one axis

/// Casts to `dtype`, a compute type, and gives running sums or products.
struct Scan {
  static constexpr auto name = "scan";
  bool operator==(const Scan&) const = default;
  ScalarFunction combine;
  int axis;
  DType dtype;
};

/// The first `count` elements in stable order, as indices or in their compute type. NaN is the
/// greatest.
struct Sort {
  static constexpr auto name = "sort";
  bool operator==(const Sort&) const = default;
  int axis;
  std::int64_t count;
  bool is_descending;
  bool gives_indices;
};

/// An op with a kernel of its own. Whoever applies it has checked the inputs and worked out the
/// result's type.
struct External {
  static constexpr auto name = "external";
  bool operator==(const External&) const = default;
  const Routine* routine;
  Dims arguments;
  Shape shape;
  DType dtype;
};

// Products and windows. Images are (batch, channels, space...), and results lie channels-last.

/// (..., m, k) by (..., k, n), with equal leading axes. They have one dtype, or else are int16 and
/// bytes, or uint8 and int8, which give int32. In a plan, float32 may also meet a 16-bit float on
/// its right.
struct Matmul {
  /// What is summed. Only a plan has any but products.
  enum class Term : std::uint8_t { product, squared_difference };

  static constexpr auto name = "matmul";
  bool operator==(const Matmul&) const = default;
  Term term = Term::product;
  /// Whether float32 operands may be rounded to 11 bits.
  bool allows_tf32 = false;
};

/// The sum of `output * convolve(input, weight)` is linear in all three arrays. Its gradient for
/// any one is computed from the other two, which makes convolution and both of its transposes one
/// primitive. The operands are those two, in the order of `Role`.
struct Convolution {
  enum class Role : std::uint8_t { input, weight, output };
  static constexpr auto name = "convolution";
  bool operator==(const Convolution&) const = default;
  Role result;
  Shape shape;
  Window window;
  std::int64_t groups;
  bool allows_tf32 = false;
};

/// With one operand, the sum over each window. With two, (values, keys): the value at each window's
/// first greatest key, so max pooling passes one array as both. Either is linear in the values,
/// and `is_transposed` spreads them back over an input of `shape`.
struct Pool {
  static constexpr auto name = "pool";
  bool operator==(const Pool&) const = default;
  bool is_transposed;
  Shape shape;
  Window window;
};

// Ops with several results

/// Applies an `Operator`. Its own value means nothing.
struct Call {
  static constexpr auto name = "call";
  /// Two are never merged, so that the results of each stay next to it.
  bool operator==(const Call&) const { return false; }
  std::shared_ptr<const Operator> target;
};

/// (call): one of its results.
struct Result {
  static constexpr auto name = "result";
  bool operator==(const Result&) const = default;
  std::size_t index;
};

}  // namespace primitive

/// A primitive with its attributes.
class PLAIT_API Op {
 public:
  template <class P>
  requires requires { P::name; }
  Op(P primitive) : primitive_(std::move(primitive)) {}

  template <class P>
  const P* get_if() const {
    return std::get_if<P>(&primitive_);
  }
  template <class P>
  bool is() const {
    return std::holds_alternative<P>(primitive_);
  }
  template <class Visitor>
  decltype(auto) visit(Visitor&& visitor) const {
    return std::visit(std::forward<Visitor>(visitor), primitive_);
  }

  bool is_view() const {
    return visit([]<class P>(const P&) { return std::is_base_of_v<primitive::View, P>; });
  }
  /// Whether each element of the result comes from the same place in the inputs.
  bool is_elementwise() const { return is<primitive::Pointwise>() || is<primitive::Copy>(); }
  /// The name that users know it by.
  std::string_view name() const;
  /// Equal ops hash alike.
  std::uint64_t hash() const;
  bool operator==(const Op&) const = default;

 private:
  std::variant<primitive::Input, primitive::Constant, primitive::Full, primitive::Iota,
               primitive::Pointwise, primitive::Copy, primitive::Reshape, primitive::Permute,
               primitive::Broadcast, primitive::Slice, primitive::Restride, primitive::Update,
               primitive::Concat, primitive::Gather, primitive::Scatter, primitive::Reduce,
               primitive::ArgReduce, primitive::Matmul, primitive::Convolution, primitive::Pool,
               primitive::Random, primitive::Diagonal, primitive::Scan, primitive::Sort,
               primitive::External, primitive::Transfer, primitive::Call, primitive::Result>
      primitive_;
};

/// The types of an op's inputs.
using InputTypes = std::span<const ArrayType* const>;

}  // namespace plait
