#include "plait/ops/mode.h"

#include "ops/tracer.h"

namespace plait {

bool Mode::get() const {
  Tracer* tracer = Tracer::current();
  if (!tracer) return *is_on_;
  Tracer::ModeUse& use = tracer->use_of(*this);
  if (!use.left && !use.expected) use.expected = *is_on_;
  return use.left ? *use.left : *use.expected;
}

void Mode::set(bool is_on) const {
  if (Tracer* tracer = Tracer::current()) {
    tracer->use_of(*this).left = is_on;
  } else {
    *is_on_ = is_on;
  }
}

}  // namespace plait
