#include "plait/onnx/export.h"

#include <algorithm>

#include "io/disk.h"
#include "onnx/export/probes.h"
#include "onnx/export/translation.h"
#include "onnx/export/trial.h"
#include "ops/indexing.h"
#include "ops/tracer.h"
#include "plait/ops/creation.h"
#include "plait/ops/gradients.h"
#include "transforms/closure.h"
#include "transforms/trees.h"

namespace plait::onnx {
namespace {

/// The version of the format that came with an opset, of those that an export can need.
constexpr std::int64_t ir_version(std::int64_t opset) {
  return opset <= 20 ? 9 : opset <= 26 ? 13 : 14;
}

void collect_keys(const Value& value, const Name& key, Names& keys) {
  if (value.get_if<Array>()) keys.push_back(key);
  const auto* tuple = value.get_if<Tuple>();
  for (std::size_t i = 0; tuple && i < tuple->size(); ++i) {
    const auto* text_key =
        tuple->tag() == "dict" && i % 2 == 1 ? (*tuple)[i - 1].get_if<std::string>() : nullptr;
    collect_keys((*tuple)[i], text_key && (*tuple)[i].get_if<Array>() ? *text_key : "", keys);
  }
}

/// A name for each array of a value.
Names names_for(const Value& value, const Names& given, const char* kind, std::set<Name>& taken) {
  Names names;
  collect_keys(value, {}, names);
  if (!given.empty() && given.size() != names.size())
    fail<ValueError>("export: there are {} {}(s), but {} name(s)", names.size(), kind,
                     given.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!given.empty()) names[i] = given[i];
    if (names[i].empty()) names[i] = text("{}_{}", kind, i);
    if (!taken.insert(names[i]).second)
      fail<ValueError>(R"(export: the name "{}" is used twice)", names[i]);
  }
  return names;
}

/// The first op that computes something in one trace and not in the other, or else the last op.
std::string_view first_difference(const ir::Graph& a, const ir::Graph& b) {
  const auto computing_ops = [](const ir::Graph& graph) {
    std::vector<std::string_view> names;
    for (const Node& node : graph.nodes) {
      if (!node.op.is_view() && !node.op.is<primitive::Copy>()) names.push_back(node.op.name());
    }
    return names;
  };
  const std::array ops{computing_ops(a), computing_ops(b)};
  const auto [first, second] = std::ranges::mismatch(ops[0], ops[1]);
  return first != ops[0].end()    ? *first
         : second != ops[1].end() ? *second
                                  : a.nodes.back().op.name();
}

struct FreeAxes {
  FreeAxes(const ExportOptions& options, const Names& inputs, const Arrays& arrays) {
    for (const auto& [input, axes] : options.free_axes) {
      const auto index =
          static_cast<std::size_t>(std::ranges::find(inputs, input) - inputs.begin());
      if (index == inputs.size())
        fail<ValueError>(R"(export: there is no input "{}". The inputs are: {})", input,
                         listed(inputs, std::identity()));
      for (const auto& [axis, name] : axes)
        add(index, normalize_axis("export", axis, arrays[index].ndim()), name, arrays[index]);
    }
  }

  void add(std::size_t input, int axis, const Name& name, const Array& array) {
    const auto index = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    if (index == names.size()) {
      names.push_back(name);
      example.push_back(array.shape(axis));
    }
    if (example[index] != array.shape(axis))
      fail<ShapeError>(R"(export: the axes named "{}" have sizes {} and {})", name, example[index],
                       array.shape(axis));
    uses.push_back({input, axis, index});
  }

  Arrays examples_at(const Dims& sizes, const Arrays& arrays) const {
    Arrays examples = examples_of(arrays);
    for (const auto& [input, axis, index] : uses) {
      Layout& layout = examples[input].body().type.layout;
      layout.shape[axis] = sizes[index];
      layout = Layout::row_major(layout.shape);
    }
    return examples;
  }

  /// The start of each array. One that is too short gives zeros.
  Arrays cropped(const Dims& sizes, Arrays arrays) const {
    const Arrays examples = examples_at(sizes, arrays);
    for (const auto& [input, axis, index] : uses) {
      Array& x = arrays[input];
      x = x.shape(axis) >= sizes[index] ? slice_axis(x, axis, {0, sizes[index]})
                                        : zeros(examples[input].shape(), x.dtype());
    }
    return arrays;
  }

  struct Use {
    std::size_t input;
    int axis;
    std::size_t name;
  };
  Names names;
  Dims example;
  std::vector<Use> uses;
};

class Exporter {
 public:
  Exporter(const Function& f, const Tuple& arguments, const ExportOptions& options)
      : f_(f),
        arguments_(arguments),
        input_names_(names_for(arguments, options.input_names, "input", shared_.names)),
        free_(options, input_names_, arrays_of(arguments)) {
    if (!trace_at(free_.example).graph.writes.empty()) {
      fail<UnsupportedError>(
          "cannot export a function that draws random numbers, or writes to arrays outside it. Put "
          "modules in eval mode");
    }
    output_names_ = names_for(result_, options.output_names, "output", shared_.names);
    if (output_names_.empty()) fail<ValueError>("export: the function gives no array");
    for (const auto& [name, array] : options.parameters) {
      if (shared_.names.insert(name).second) shared_.chosen.emplace(array.handle().get(), name);
    }
  }

  ModelProto run() {
    const std::vector<Dims> probes =
        choose_probes(free_.example, [&](const Dims& sizes) { return works(sizes); });
    for (std::size_t axis = 0; axis < free_.names.size(); ++axis) {
      if (is_fixed(series_of(probes, axis)))
        fail<ValueError>(R"(export: "{}" is not free, as the function fails at other sizes: {})",
                         free_.names[axis], last_failure_);
    }
    std::vector<Dims> units = unit_probes(free_.example);
    std::erase_if(units, [&](const Dims& sizes) { return !works(sizes); });

    // Sizes of 1 show where a slice runs out of elements, but often have a trace of their own.
    std::vector<Dims> all = probes;
    all.insert(all.end(), units.begin(), units.end());
    try {
      return model_from(all);
    } catch (const UnsupportedError&) {
      if (units.empty()) throw;
    }
    ModelProto model = model_from(probes);
    for (const Dims& sizes : units) try_out(model, sizes, probes[0]);
    return model;
  }

 private:
  const Closure& trace_at(const Dims& sizes) {
    const auto call = [&](const Arrays& traced) {
      return arrays_of(result_ = f_(with_arrays(arguments_, traced).get<Tuple>()));
    };
    const Series key(sizes.begin(), sizes.end());
    return traces_.try_emplace(key, "export", free_.examples_at(sizes, arrays_of(arguments_)), call)
        .first->second;
  }

  bool works(const Dims& sizes) try {
    trace_at(sizes);
    return true;
  } catch (const std::exception& error) {
    last_failure_ = error.what();
    return false;
  }

  static Series series_of(const std::vector<Dims>& probes, std::size_t axis) {
    Series series;
    for (const Dims& sizes : probes) series.push_back(sizes[axis]);
    return series;
  }

  /// Declares a value, which `node` finds in each trace.
  ValueInfoProto declared(const Name& name, const std::vector<Dims>& probes,
                          FunctionRef<NodeId(const ir::Graph&)> node) {
    std::vector<const ArrayType*> types;
    for (const Dims& sizes : probes)
      types.push_back(&trace_at(sizes).graph[node(trace_at(sizes).graph)].type);
    std::vector<Dimension> shape;
    for (const Series& size : sizes_of(types)) {
      Dimension& dimension =
          shape.emplace_back(Dimension{is_fixed(size) ? std::optional(size[0]) : std::nullopt, {}});
      for (std::size_t axis = 0; axis < free_.names.size(); ++axis) {
        if (series_of(probes, axis) == size) dimension.name = free_.names[axis];
      }
    }
    return {{name, types[0]->dtype, shape}};
  }

  ModelProto model_from(const std::vector<Dims>& probes) {
    Traces traces;
    std::vector<Source> sources;
    for (const Name& name : input_names_) sources.push_back({name});
    for (const Dims& sizes : probes) {
      const Closure& closure = trace_at(sizes);
      traces.push_back(&closure.graph);
      sources.resize(std::max(sources.size(), closure.graph.inputs.size()));
      for (std::size_t i = 0; i < closure.captured.size(); ++i)
        sources[input_names_.size() + i].arrays.push_back(closure.captured[i]);
    }

    const auto no_recording = no_grad();
    Builder::Shared shared = shared_;
    Builder builder(shared);
    const Names results = translate(builder, traces, sources);
    GraphProto& graph = builder.graph;
    for (std::size_t i = 0; i < input_names_.size(); ++i)
      graph.inputs.push_back(declared(
          input_names_[i], probes, [&](const ir::Graph& trace) { return trace.inputs[i].node; }));
    for (std::size_t i = 0; i < results.size(); ++i) {
      graph.nodes.push_back({"Identity", {results[i]}, {output_names_[i]}});
      graph.outputs.push_back(declared(output_names_[i], probes,
                                       [&](const ir::Graph& trace) { return trace.outputs[i]; }));
    }
    graph.name = "main";
    graph.initializers = shared.initializers;
    return {ir_version(shared.opset), {{"", shared.opset}}, std::move(graph), {}, {}, {}};
  }

  /// Runs the model and the trace at some sizes, on a corner of the examples.
  void try_out(const ModelProto& model, const Dims& sizes, const Dims& usual_sizes) {
    const auto no_recording = no_grad();
    const Closure& closure = trace_at(sizes);
    const Arrays inputs = free_.cropped(sizes, arrays_of(arguments_));
    Arrays expected;
    try {
      expected = closure.replay(joined(inputs, closure.captured));
    } catch (const CancelledError&) {
      throw;
    } catch (const Error&) {
      return;  // These values are no valid input at this size, as when one is an index.
    }
    if (gives(model, inputs, expected)) return;
    fail<UnsupportedError>(
        "cannot export {}: with sizes of {} for ({}), the function does something else than at "
        "others",
        first_difference(trace_at(usual_sizes).graph, closure.graph), sizes,
        listed(free_.names, std::identity()));
  }

  const Function& f_;
  const Tuple& arguments_;
  Builder::Shared shared_;
  Names input_names_;
  Names output_names_;
  FreeAxes free_;
  std::map<Series, Closure> traces_;
  /// Of the last trace, and of the last that failed.
  Value result_;
  std::string last_failure_;
};

}  // namespace

void export_function(const Function& f, const Tuple& arguments, const Path& path,
                     const ExportOptions& options) {
  const Tracer::Pause pause;
  const ModelProto model = Exporter(f, arguments, options).run();
  io::naming_file(path, [&] { write_model(path, model); });
}

}  // namespace plait::onnx
