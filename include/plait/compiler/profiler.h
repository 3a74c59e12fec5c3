#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plait/core/array_body.h"

namespace plait {

/// While one lives, it times each kernel of the compiled functions and models that its thread runs.
/// Each of those is planned again on its first call under a profiler.
class PLAIT_API Profiler {
 public:
  /// The nodes that run as one kernel.
  struct Block {
    /// Of its costliest ONNX node, if it is from a model.
    std::string name;
    std::vector<std::string> ops;
    ArrayType result;
    double operations = 0;
    /// What it must read and write.
    double bytes = 0;
  };
  /// One run of a block. Times are in seconds, from the profiler's start.
  struct Event {
    std::shared_ptr<const Block> block;
    double start;
    double duration;
  };

  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// This thread's innermost one, or null.
  static Profiler* current();
  double now() const;
  /// The events as JSON in the Trace Event Format, which Perfetto opens.
  std::string to_trace() const;

  std::vector<Event> events;

 private:
  Profiler* outer_;
  double start_;
};

}  // namespace plait
