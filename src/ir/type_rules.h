#pragma once

#include "ir/primitives.h"

namespace plait {

/// Checks an op's inputs and gives the type of its result, with its layout. Eager and traced code
/// share this, so they agree on what is a view and on every stride. A view's layout is in the
/// storage of its input. Any other result is dense.
ArrayType infer_type(const Op& op, InputTypes inputs);

/// The same for a view, in place.
void change_layout(const Op& view, Layout& layout);

/// The shape that both broadcast to. `op` names the caller in the error.
Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b);

/// The shape of a window's places on `image`, with `channels` channels.
Shape windowed_shape(std::string_view op, const Shape& image, const Window& window,
                     std::int64_t channels);

}  // namespace plait
