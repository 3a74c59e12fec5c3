#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/loops.h"
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "plait/core/odometer.h"

namespace plait::cpu_backend {
namespace {

using Distribution = primitive::Random::Distribution;
using Key = std::array<std::uint64_t, 2>;

constexpr std::int64_t words_per_group = random_group_bytes / 8;
constexpr std::int64_t cycles_per_group = 200;

/// Maps `Words` random words onto [0, range), or onto all 64-bit values if `range` is 0.
template <int Words>
std::uint64_t below(const std::uint64_t* words, std::uint64_t range) {
  using Wide = __uint128_t;
  const Wide carry = Words == 2 ? Wide{words[1]} * range >> 64 : 0;
  return range == 0 ? words[0] : static_cast<std::uint64_t>((Wide{words[0]} * range + carry) >> 64);
}

template <int Words>
void draw_integers(const primitive::Random& op, const Key& key, std::int64_t size,
                   std::uint64_t* out) {
  constexpr std::int64_t per_group = words_per_group / Words;
  const RandomLoop draw = random_loop(uint64);
  const auto each = [&](std::int64_t first_group, std::int64_t end_group, auto use) {
    std::array<std::uint64_t, words_per_group> words;
    for (std::int64_t group = first_group; group < end_group; ++group) {
      draw(key.data(), group, RandomForm::uniform, words.data());
      const std::int64_t first = group * per_group;
      for (std::int64_t i = 0, count = std::min(per_group, size - first); i < count; ++i)
        use(first + i, &words[Words * i]);
    }
  };
  const std::int64_t groups = divide_up(size, per_group);
  if (op.distribution == Distribution::permutation) {  // Fisher and Yates's shuffle, inside out.
    return each(0, groups, [out](std::int64_t i, const std::uint64_t* words) {
      out[i] = i;
      std::swap(out[i], out[below<Words>(words, i + 1)]);
    });
  }
  parallel_for(groups, groups * cycles_per_group, [&](std::int64_t begin, std::int64_t end) {
    each(begin, end,
         [out, low = op.low, range = op.range](std::int64_t i, const std::uint64_t* words) {
           out[i] = low + below<Words>(words, range);
         });
  });
}

void draw_floats(const primitive::Random& op, const Key& key, std::int64_t bytes, std::byte* out) {
  const RandomLoop draw = random_loop(op.dtype);
  const RandomForm form =
      op.distribution == Distribution::normal ? RandomForm::normal : RandomForm::uniform;
  const std::int64_t groups = divide_up(bytes, random_group_bytes);
  parallel_for(groups, groups * cycles_per_group, [&](std::int64_t begin, std::int64_t end) {
    alignas(64) std::array<std::byte, random_group_bytes> last;
    for (std::int64_t group = begin; group < end; ++group) {
      const std::int64_t left = bytes - group * random_group_bytes;
      draw(key.data(), group, form, left < random_group_bytes ? last.data() : out + bytes - left);
      if (left < random_group_bytes) std::memcpy(out + bytes - left, last.data(), left);
    }
  });
}

}  // namespace

KernelPointer make_kernel(const primitive::Random& op, Signature& types) {
  Layout keys = types.inputs[0]->layout;
  const std::int64_t step = keys.strides.back();
  keys.shape.pop_back();
  return kernel_of([op, keys, step, size = checked_size(op.shape)](Buffers buffers, std::byte*) {
    const std::int64_t bytes = size * item_size(op.dtype);
    const std::uint64_t range = op.distribution == Distribution::permutation ? size : op.range;
    parallel_for(keys.size(), keys.size() * (cycles_per_group + bytes),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (Odometer<1> at(keys.shape, {&keys.strides}, begin); begin < end;
                        ++begin, at.advance()) {
                     const auto* words = reinterpret_cast<const std::uint64_t*>(buffers[0].data) +
                                         keys.offset + at.offset();
                     const Key key{words[0], words[step]};
                     std::byte* out = buffers[1].data + begin * bytes;
                     if (is_kind(op.dtype, Kind::floating)) {
                       draw_floats(op, key, bytes, out);
                     } else {
                       (range >> 24 == 0 ? draw_integers<1>
                                         : draw_integers<2>)(op, key, size,
                                                             reinterpret_cast<std::uint64_t*>(out));
                     }
                   }
                 });
  });
}

}  // namespace plait::cpu_backend
