#include "plait/ops/mode.h"

#include "ops/tracer.h"

namespace plait {

Mode::Mode(std::int64_t value) : value_(std::make_shared<std::atomic<std::int64_t>>(value)) {}

std::int64_t Mode::get() const {
  Tracer* tracer = Tracer::current();
  if (!tracer) return *value_;
  Tracer::ModeUse& use = tracer->use_of(*this);
  if (!use.left && !use.expected) use.expected = *value_;
  return use.left ? *use.left : *use.expected;
}

void Mode::set(std::int64_t value) const {
  if (Tracer* tracer = Tracer::current()) {
    tracer->use_of(*this).left = value;
  } else {
    *value_ = value;
  }
}

}  // namespace plait
