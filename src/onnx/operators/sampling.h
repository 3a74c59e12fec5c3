#pragma once

// Reading an image between its pixels.

#include "onnx/operators/common.h"

namespace plait::onnx {

/// One of the pixels that a coordinate lies near, on one axis, and its share. The place is a whole
/// float, and may be outside the image.
struct Tap {
  Array place;
  Array weight;
};
using Taps = std::vector<Tap>;

/// Keys' cubic kernel with coefficient `a`, at distances of 0 or more.
Array cubic_weight(const Array& distance, double a);

/// `mode` is "nearest", "linear" or "cubic".
Taps taps_at(const Array& coordinates, std::string_view mode);

/// A weighted pixel for each choice of one tap on each spatial axis. Outside the image a pixel is
/// 0. The image is (batch, channels, space...), taps broadcast to (batch, points), and each term is
/// (batch, channels, points).
std::vector<Array> weighted_pixels(const Array& image, const std::vector<Taps>& taps);

/// Their sum.
Array sampled(const Array& image, const std::vector<Taps>& taps);

}  // namespace plait::onnx
