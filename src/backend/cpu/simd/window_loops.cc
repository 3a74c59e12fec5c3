// Pooling and depthwise convolution, with one channel in each lane.

#include <algorithm>
#include <limits>

#include "backend/cpu/simd/loops.h"
#include "core/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/window_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/finish-inl.h"
#include "backend/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

using Task = WindowRow::Task;

/// One window, over one vector of channels.
template <class T>
struct WindowLanes {
  using V = Lanes<T>;
  using M = Math<T>;

  /// Calls `f` with the offset into the image of each tap that is not padding.
  template <class F>
  void each_tap(F f) const {
    for (std::int64_t i = 0; i < row.line_count; ++i) {
      for (std::int64_t tap = first_tap; tap < end_tap; ++tap) {
        f(row.lines[i].image + (left + tap * row.dilation) * row.channels + channel);
      }
    }
  }

  V load(const void* array, std::int64_t at) const {
    return V::load(static_cast<const T*>(array) + at, count);
  }
  void add_to_image(std::int64_t at, V value) const {
    (load(row.image, at) + value).store(static_cast<T*>(row.image) + at, count);
  }

  V max_of(const void* array) const {
    V best = -std::numeric_limits<T>::infinity();
    each_tap([&](std::int64_t at) { best = scalar::Maximum::value(M(), best, load(array, at)); });
    return best;
  }

  /// Calls `f` on each tap with the lanes in which it is the first to hold the greatest key.
  template <class F>
  void each_winner(F f) const {
    const V best = max_of(row.second);
    Mask<T> is_open = V::first(V::count);
    each_tap([&](std::int64_t at) {
      const V key = load(row.second, at);
      const Mask<T> wins = is_open & ((key == best) | M::isnan(key));
      is_open = is_open & !wins;
      f(at, wins);
    });
  }

  template <Task task>
  void run(std::int64_t place) const {
    if constexpr (task == Task::spread_sum) {
      each_tap([&](std::int64_t at) { add_to_image(at, load(row.places, place)); });
    } else if constexpr (task == Task::spread_select) {
      each_winner([&](std::int64_t at, Mask<T> wins) {
        add_to_image(at, M::where(wins, load(row.places, place), 0));
      });
    } else {
      V result = 0;
      if constexpr (task == Task::max) {
        result = max_of(row.image);
      } else if constexpr (task == Task::select) {
        each_winner([&](std::int64_t at, Mask<T> wins) {
          result = M::where(wins, load(row.image, at), result);
        });
      } else {
        each_tap([&](std::int64_t at) { result = result + load(row.image, at); });
      }
      result.store(static_cast<T*>(row.places) + place, count);
    }
  }

  const WindowRow& row;
  std::int64_t left;
  std::int64_t first_tap;
  std::int64_t end_tap;
  std::int64_t channel;
  std::int64_t count;
};

/// The taps along a row that meet the image, for a window that starts at `left`.
std::pair<std::int64_t, std::int64_t> taps_inside(const WindowRow& row, std::int64_t left) {
  const bool ends_inside = left + (row.size - 1) * row.dilation < row.width;
  return {left < 0 ? divide_up(-left, row.dilation) : 0,
          ends_inside ? row.size : divide_up(row.width - left, row.dilation)};
}

/// The common windows have loops of their own. Any other has a size of 0 here.
template <int Size = 0, int Stride = 1>
struct Taps {
  static constexpr int size = Size;
  static constexpr int stride = Stride;

  /// Adds one line to the sums of `Places` windows, loading each pixel once for all that cover it.
  template <int Places, int Vectors, class T>
  static void add_line(Lanes<T>* sums, const T* pixels, const T* weights, std::int64_t channels) {
    using V = Lanes<T>;
    V taps[Size];
#pragma GCC unroll 8
    for (int tap = 0; tap < Size; ++tap) taps[tap] = V::load(weights + tap * channels);
#pragma GCC unroll 16
    for (int x = 0; x < (Places - 1) * Stride + Size; ++x, pixels += channels) {
      const V pixel = V::load(pixels);
#pragma GCC unroll 8
      for (int i = 0; i < Places; ++i) {
        if (const int tap = x - i * Stride; tap >= 0 && tap < Size)
          sums[i * Vectors] = Math<T>::multiply_add(pixel, taps[tap], sums[i * Vectors]);
      }
    }
  }
};

/// Weighted sums for `Places` windows side by side that have the same taps, over `Vectors` vectors
/// of channels, of which the last has `count`. None waits for another's sum.
template <class T, int Places, int Vectors, class Known = Taps<>>
void weigh(const WindowRow& row, std::int64_t place, std::int64_t first_tap, std::int64_t end_tap,
           std::int64_t channel, std::int64_t count) {
  using V = Lanes<T>;
  const std::int64_t channels = row.channels;
  const std::int64_t step = row.stride * channels;
  const T* const image =
      static_cast<const T*>(row.image) + channel +
      (place * row.stride - row.pad_before + first_tap * row.dilation) * channels;
  V sums[Places * Vectors];
#pragma GCC unroll 16
  for (V& sum : sums) sum = 0;
  for (const WindowRow::Line* line = row.lines; line != row.lines + row.line_count; ++line) {
    const T* pixel = image + line->image;
    const T* weights =
        static_cast<const T*>(row.second) + line->weights + first_tap * channels + channel;
    if constexpr (Known::size > 0) {
#pragma GCC unroll 2
      for (int j = 0; j < Vectors; ++j)
        Known::template add_line<Places, Vectors>(sums + j, pixel + j * V::count,
                                                  weights + j * V::count, channels);
      continue;
    }
    for (std::int64_t tap = first_tap; tap < end_tap;
         ++tap, pixel += row.dilation * channels, weights += channels) {
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) {
        const V weight = V::load(weights + j * V::count, count);
#pragma GCC unroll 8
        for (int i = 0; i < Places; ++i) {
          V& sum = sums[i * Vectors + j];
          sum = Math<T>::multiply_add(V::load(pixel + i * step + j * V::count, count), weight, sum);
        }
      }
    }
  }
  store_finished(sums, row.finish, static_cast<T*>(row.places),
                 Spots<Places, Vectors>{place * channels + channel, channels, channel, count});
}

template <class T, int Places, int Vectors, class Known = Taps<>>
HWY_NOINLINE HWY_FLATTEN void weigh_channels(const WindowRow& shared_row, std::int64_t place) {
  const WindowRow row = shared_row;  // A copy, which stores cannot alias.
  constexpr std::int64_t lanes = Lanes<T>::count;
  const auto [first, end] = taps_inside(row, place * row.stride - row.pad_before);
  std::int64_t channel = 0;
  for (; channel + Vectors * lanes <= row.channels; channel += Vectors * lanes)
    weigh<T, Places, Vectors, Known>(row, place, first, end, channel, lanes);
  for (; channel < row.channels; channel += lanes)
    weigh<T, Places, 1>(row, place, first, end, channel, row.channels - channel);
}

template <class T>
void weigh_row(const WindowRow& row) {
  constexpr int together = 4;
  // The places whose windows meet no padding on their row.
  const std::int64_t first = divide_up(std::max<std::int64_t>(row.pad_before, 0), row.stride);
  const std::int64_t room = row.width + row.pad_before - (row.size - 1) * row.dilation;
  const std::int64_t end =
      std::min(row.place_count, divide_up(std::max<std::int64_t>(room, 0), row.stride));
  auto inside = weigh_channels<T, together, 2>;
  const auto consider = [&]<class Known>(Known) {
    if (row.size == Known::size && row.stride == Known::stride && row.dilation == 1)
      inside = weigh_channels<T, together, 2, Known>;
  };
  if constexpr (std::is_same_v<T, float> && Lanes<T>::count > 1) {
    consider(Taps<3>());
    consider(Taps<3, 2>());
    consider(Taps<5>());
    consider(Taps<7>());
  }
  for (std::int64_t place = 0; place < row.place_count;) {
    if (place >= first && place + together <= end) {
      inside(row, place);
      place += together;
    } else {
      weigh_channels<T, 1, 6>(row, place++);
    }
  }
}

template <class T, Task task>
HWY_FLATTEN void slide(const WindowRow& shared_row) {
  const WindowRow row = shared_row;  // A copy, which stores cannot alias.
  constexpr std::int64_t lanes = Lanes<T>::count;
  for (std::int64_t place = 0; place < row.place_count; ++place) {
    const std::int64_t left = place * row.stride - row.pad_before;
    const std::pair taps = taps_inside(row, left);
    const auto run = [&](std::int64_t channel, std::int64_t count) {
      WindowLanes<T>{row, left, taps.first, taps.second, channel, count}.template run<task>(
          place * row.channels + channel);
    };
    std::int64_t channel = 0;
    for (; channel + lanes <= row.channels; channel += lanes) run(channel, lanes);
    if (channel < row.channels) run(channel, row.channels - channel);
  }
}

template <class T>
constexpr std::array loops{slide<T, Task::sum>,        weigh_row<T>,
                           slide<T, Task::max>,        slide<T, Task::select>,
                           slide<T, Task::spread_sum>, slide<T, Task::spread_select>};

}  // namespace

WindowLoop target_window_loop(Task task, DType dtype) {
  return (dtype == float32 ? loops<float> : loops<double>)[static_cast<std::size_t>(task)];
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_window_loop);

WindowLoop window_loop(WindowRow::Task task, DType dtype) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_window_loop)(task, dtype);
}

}  // namespace plait::cpu_backend
#endif
