#include "plait/onnx/export.h"

#include "io/disk.h"
#include "onnx/export/probes.h"
#include "onnx/export/translation.h"
#include "ops/tracer.h"
#include "plait/ops/gradients.h"
#include "transforms/closure.h"
#include "transforms/trees.h"

namespace plait::onnx {
namespace {

/// The version of the format that came with an opset, of those that an export can need.
constexpr std::int64_t ir_version(std::int64_t opset) {
  return opset <= 20 ? 9 : opset <= 26 ? 13 : 14;
}

void collect_keys(const Value& value, const Name& key, std::vector<Name>& keys) {
  if (value.get_if<Array>()) keys.push_back(key);
  const auto* tuple = value.get_if<Tuple>();
  for (std::size_t i = 0; tuple && i < tuple->size(); ++i) {
    const auto* text_key =
        tuple->tag() == "dict" && i % 2 == 1 ? (*tuple)[i - 1].get_if<std::string>() : nullptr;
    collect_keys((*tuple)[i], text_key && (*tuple)[i].get_if<Array>() ? *text_key : "", keys);
  }
}

/// A name for each array of a value.
std::vector<Name> names_for(const Value& value, const std::vector<Name>& given, const char* kind,
                            std::set<Name>& taken) {
  std::vector<Name> names;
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

struct FreeAxes {
  FreeAxes(const ExportOptions& options, const std::vector<Name>& inputs, const Arrays& arrays) {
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

  struct Use {
    std::size_t input;
    int axis;
    std::size_t name;
  };
  std::vector<Name> names;
  Dims example;
  std::vector<Use> uses;
};

/// Traces a function at the sizes that are asked for, each once.
class Prober {
 public:
  Prober(const Function& f, const Tuple& arguments, const FreeAxes& free)
      : f_(f), arguments_(arguments), free_(free) {}

  const Closure& at(const Dims& sizes) {
    const auto call = [&](const Arrays& traced) {
      return arrays_of(result = f_(with_arrays(arguments_, traced).get<Tuple>()));
    };
    const Series key(sizes.begin(), sizes.end());
    return traces_.try_emplace(key, "export", free_.examples_at(sizes, arrays_of(arguments_)), call)
        .first->second;
  }

  bool works(const Dims& sizes) try {
    at(sizes);
    return true;
  } catch (const std::exception& error) {
    last_failure = error.what();
    return false;
  }

  Value result;
  std::string last_failure;

 private:
  const Function& f_;
  const Tuple& arguments_;
  const FreeAxes& free_;
  std::map<Series, Closure> traces_;
};

}  // namespace

void export_function(const Function& f, const Tuple& arguments, const std::filesystem::path& path,
                     const ExportOptions& options) {
  const Tracer::Pause pause;
  Builder::Shared shared;
  const std::vector<Name> input_names =
      names_for(arguments, options.input_names, "input", shared.names);
  const FreeAxes free(options, input_names, arrays_of(arguments));
  Prober prober(f, arguments, free);
  if (!prober.at(free.example).graph.writes.empty()) {
    fail<UnsupportedError>(
        "cannot export a function that draws random numbers, or writes to arrays outside it. Put "
        "modules in eval mode");
  }
  const std::vector<Name> output_names =
      names_for(prober.result, options.output_names, "output", shared.names);
  if (output_names.empty()) fail<ValueError>("export: the function gives no array");
  for (const auto& [name, array] : options.parameters) {
    if (shared.names.insert(name).second) shared.chosen.emplace(array.handle().get(), name);
  }

  Traces traces;
  std::vector<Series> free_sizes(free.names.size());
  std::vector<Source> sources;
  for (const Name& name : input_names) sources.push_back({name});
  for (const Dims& sizes :
       choose_probes(free.example, [&](const Dims& trial) { return prober.works(trial); })) {
    const Closure& closure = prober.at(sizes);
    traces.push_back(&closure.graph);
    for (std::size_t i = 0; i < sizes.size(); ++i) free_sizes[i].push_back(sizes[i]);
    sources.resize(std::max(sources.size(), closure.graph.inputs.size()));
    for (std::size_t i = 0; i < closure.captured.size(); ++i)
      sources[input_names.size() + i].arrays.push_back(closure.captured[i]);
  }
  for (std::size_t i = 0; i < free_sizes.size(); ++i) {
    if (is_fixed(free_sizes[i]))
      fail<ValueError>(R"(export: "{}" is not free, as the function fails at other sizes: {})",
                       free.names[i], prober.last_failure);
  }

  const auto no_recording = no_grad();
  Builder builder(shared);
  const std::vector<Name> results = translate(builder, traces, sources);
  const auto declared = [&](const Name& name, FunctionRef<NodeId(const ir::Graph&)> node) {
    std::vector<const ArrayType*> types;
    for (const ir::Graph* trace : traces) types.push_back(&(*trace)[node(*trace)].type);
    std::vector<Dimension> shape;
    for (const Series& size : sizes_of(types)) {
      const auto named = std::ranges::find(free_sizes, size);
      shape.push_back({is_fixed(size) ? std::optional(size[0]) : std::nullopt,
                       named != free_sizes.end() ? free.names[named - free_sizes.begin()] : ""});
    }
    return ValueInfoProto{{name, types[0]->dtype, shape}};
  };
  GraphProto& graph = builder.graph;
  for (std::size_t i = 0; i < input_names.size(); ++i)
    graph.inputs.push_back(
        declared(input_names[i], [&](const ir::Graph& trace) { return trace.inputs[i].node; }));
  for (std::size_t i = 0; i < results.size(); ++i) {
    graph.nodes.push_back({"Identity", {results[i]}, {output_names[i]}});
    graph.outputs.push_back(
        declared(output_names[i], [&](const ir::Graph& trace) { return trace.outputs[i]; }));
  }
  graph.name = "main";
  graph.initializers = shared.initializers;
  const ModelProto model{
      ir_version(shared.opset), {{"", shared.opset}}, std::move(graph), {}, {}, {}};
  io::naming_file(path, [&] { write_model(path, model); });
}

}  // namespace plait::onnx
