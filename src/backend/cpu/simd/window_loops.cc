// Pooling and depthwise convolution, with one channel in each lane.

#include <algorithm>
#include <limits>

#include "backend/cpu/simd/loops.h"
#include "core/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/window_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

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

  /// Calls `f` with the offsets into the image and the weights of each tap that is not padding.
  template <class F>
  void each_tap(F f) const {
    for (std::int64_t i = 0; i < row.line_count; ++i) {
      for (std::int64_t tap = first_tap; tap < end_tap; ++tap) {
        f(row.lines[i].image + (left + tap * row.dilation) * row.channels + channel,
          row.lines[i].weights + tap * row.channels + channel);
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
    each_tap([&](std::int64_t at, std::int64_t) {
      best = scalar::Maximum::value(M(), best, load(array, at));
    });
    return best;
  }

  /// Calls `f` on each tap with the lanes in which it is the first to hold the greatest key.
  template <class F>
  void each_winner(F f) const {
    const V best = max_of(row.second);
    Mask<T> is_open = V::first(V::count);
    each_tap([&](std::int64_t at, std::int64_t) {
      const V key = load(row.second, at);
      const Mask<T> wins = is_open & ((key == best) | M::isnan(key));
      is_open = is_open & !wins;
      f(at, wins);
    });
  }

  template <Task task>
  void run(std::int64_t place) const {
    if constexpr (task == Task::spread_sum) {
      each_tap([&](std::int64_t at, std::int64_t) { add_to_image(at, load(row.places, place)); });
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
        each_tap([&](std::int64_t at, std::int64_t weight) {
          const V pixel = load(row.image, at);
          result = task == Task::sum ? result + pixel
                                     : M::multiply_add(pixel, load(row.second, weight), result);
        });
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

/// Weighted sums for several windows side by side that meet no padding on their row. They share
/// each weight, and none waits for another's sum.
template <class T, int Places>
void weigh_together(const WindowRow& row, std::int64_t place) {
  using V = Lanes<T>;
  const std::int64_t step = row.stride * row.channels;
  const T* const image =
      static_cast<const T*>(row.image) + (place * row.stride - row.pad_before) * row.channels;
  const auto run = [&](std::int64_t channel, std::int64_t count) {
    V sums[Places];
#pragma GCC unroll 8
    for (V& sum : sums) sum = 0;
    for (const WindowRow::Line* line = row.lines; line != row.lines + row.line_count; ++line) {
      const T* pixel = image + line->image + channel;
      const T* weights = static_cast<const T*>(row.second) + line->weights + channel;
      for (std::int64_t tap = 0; tap < row.size;
           ++tap, pixel += row.dilation * row.channels, weights += row.channels) {
        const V weight = V::load(weights, count);
#pragma GCC unroll 8
        for (int i = 0; i < Places; ++i)
          sums[i] = Math<T>::multiply_add(V::load(pixel + i * step, count), weight, sums[i]);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < Places; ++i)
      sums[i].store(static_cast<T*>(row.places) + (place + i) * row.channels + channel, count);
  };
  std::int64_t channel = 0;
  for (; channel + V::count <= row.channels; channel += V::count) run(channel, V::count);
  if (channel < row.channels) run(channel, row.channels - channel);
}

template <class T, Task task>
HWY_FLATTEN void slide(const WindowRow& shared_row) {
  const WindowRow row = shared_row;  // A copy, which stores cannot alias.
  constexpr std::int64_t lanes = Lanes<T>::count;
  for (std::int64_t place = 0; place < row.place_count; ++place) {
    const std::int64_t left = place * row.stride - row.pad_before;
    const std::int64_t room = row.width - 1 - left - (row.size - 1) * row.dilation;
    const bool is_inside = room >= 0;
    constexpr int together = 5;
    if (task == Task::weighted_sum && left >= 0 && room >= (together - 1) * row.stride &&
        place + together <= row.place_count) {
      weigh_together<T, together>(row, place);
      place += together - 1;
      continue;
    }
    const std::int64_t first_tap = left < 0 ? divide_up(-left, row.dilation) : 0;
    const std::int64_t end_tap = is_inside ? row.size : divide_up(row.width - left, row.dilation);
    const auto run = [&](std::int64_t channel, std::int64_t count) {
      WindowLanes<T>{row, left, first_tap, end_tap, channel, count}.template run<task>(
          place * row.channels + channel);
    };
    std::int64_t channel = 0;
    for (; channel + lanes <= row.channels; channel += lanes) run(channel, lanes);
    if (channel < row.channels) run(channel, row.channels - channel);
  }
}

template <class T>
constexpr std::array loops{slide<T, Task::sum>,        slide<T, Task::weighted_sum>,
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
