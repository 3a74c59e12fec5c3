#include <deque>
#include <protozero/pbf_writer.hpp>

#include "core/fail.h"
#include "io/disk.h"
#include "io/raw.h"
#include "onnx/file/proto.h"

namespace plait::onnx {
namespace {

using Writer = protozero::pbf_writer;

/// Protobuf reads no message of 2^31 bytes. This leaves room for the graph itself.
constexpr std::int64_t max_inner_bytes = 2'000'000'000;
/// Smaller tensors always stay inside, where shape inference can see them.
constexpr std::int64_t min_external_bytes = 1024;

/// A message: `rest`, and the fields that `fill` adds.
std::string encoded(std::string rest, FunctionRef<void(Writer&)> fill) {
  Writer writer(rest);
  fill(writer);
  return rest;
}

void add_strings(Writer& writer, std::uint32_t field, const std::vector<std::string>& strings) {
  for (const std::string& string : strings) writer.add_string(field, string);
}

void add_if_set(Writer& writer, std::uint32_t field, const std::string& string) {
  if (!string.empty()) writer.add_string(field, string);
}

void add_opsets(Writer& writer, std::uint32_t field, const Opsets& opsets) {
  for (const auto& opset : opsets) {
    writer.add_message(field, encoded({}, [&](Writer& entry) {
                         entry.add_string(1, opset.first);
                         entry.add_int64(2, opset.second);
                       }));
  }
}

std::string encoded_shape(const std::vector<Dimension>& shape) {
  return encoded({}, [&](Writer& writer) {
    for (const Dimension& axis : shape) {
      writer.add_message(1, encoded({}, [&](Writer& entry) {
                           axis.size ? entry.add_int64(1, *axis.size)
                                     : add_if_set(entry, 2, axis.name);
                         }));
    }
  });
}

std::string encoded_value(const ValueInfoProto& value) {
  if (!value.bytes.empty()) return value.bytes;
  const std::string tensor = encoded({}, [&](Writer& writer) {
    writer.add_int64(1, dtype_to_onnx(value.info.dtype));
    if (value.info.shape) writer.add_message(2, encoded_shape(*value.info.shape));
  });
  return encoded({}, [&](Writer& writer) {
    writer.add_string(1, value.info.name);
    writer.add_message(2, encoded({}, [&](Writer& type) { type.add_message(1, tensor); }));
  });
}

class ModelWriter {
 public:
  /// With a name, large tensors are left for the file of that name.
  explicit ModelWriter(std::string data_name) : data_name_(std::move(data_name)) {}

  std::string model(const ModelProto& model) {
    return encoded({},
                   [&](Writer& writer) {
                     writer.add_int64(1, model.ir_version);
                     writer.add_message(7, graph(model.graph));
                     add_opsets(writer, 8, model.opsets);
                     for (const FunctionProto& each : model.functions)
                       writer.add_message(25, function(each));
                   }) +
           model.rest;
  }

  std::int64_t external_bytes() const { return external_bytes_; }
  std::vector<std::string_view> external_pieces() const {
    std::vector<std::string_view> pieces;
    for (const io::RowMajorBytes& elements : external_) pieces.push_back(elements.bytes());
    return pieces;
  }

 private:
  std::string graph(const GraphProto& graph) {
    return encoded(graph.rest, [&](Writer& writer) {
      for (const NodeProto& each : graph.nodes) writer.add_message(1, node(each));
      writer.add_string(2, graph.name);
      for (const auto& [name, array] : graph.initializers)
        writer.add_message(5, tensor(name, array));
      for (const ValueInfoProto& input : graph.inputs) writer.add_message(11, encoded_value(input));
      for (const ValueInfoProto& output : graph.outputs)
        writer.add_message(12, encoded_value(output));
    });
  }

  std::string function(const FunctionProto& function) {
    return encoded(function.rest, [&](Writer& writer) {
      writer.add_string(1, function.name);
      add_strings(writer, 4, function.inputs);
      add_strings(writer, 5, function.outputs);
      for (const NodeProto& each : function.nodes) writer.add_message(7, node(each));
      add_opsets(writer, 9, function.opsets);
      writer.add_string(10, function.domain);
      for (const auto& [name, value] : function.defaults)
        writer.add_message(11, attribute(name, value));
      add_if_set(writer, 13, function.overload);
    });
  }

  std::string node(const NodeProto& node) {
    return encoded(node.rest, [&](Writer& writer) {
      add_strings(writer, 1, node.inputs);
      add_strings(writer, 2, node.outputs);
      add_if_set(writer, 3, node.name);
      writer.add_string(4, node.op_type);
      for (const auto& [name, value] : node.attributes)
        writer.add_message(5, attribute(name, value));
      add_if_set(writer, 7, node.domain);
      add_if_set(writer, 8, node.overload);
    });
  }

  std::string attribute(const std::string& name, const Attribute& value) {
    if (const auto* kept = std::get_if<Encoded>(&value)) return kept->bytes;
    return encoded({}, [&](Writer& writer) {
      // `AttributeProto.AttributeType` for each alternative.
      constexpr std::array types{0, 2, 1, 3, 4, 7, 6, 8, 5};
      writer.add_string(1, name);
      writer.add_int32(20, types[value.index()]);
      if (const auto* real = std::get_if<float>(&value)) writer.add_float(2, *real);
      if (const auto* integer = std::get_if<std::int64_t>(&value)) writer.add_int64(3, *integer);
      if (const auto* string = std::get_if<std::string>(&value)) writer.add_string(4, *string);
      if (const auto* array = std::get_if<Array>(&value)) writer.add_message(5, tensor({}, *array));
      if (const auto* inner = std::get_if<Subgraph>(&value)) writer.add_message(6, graph(**inner));
      if (const auto* reals = std::get_if<std::vector<float>>(&value))
        writer.add_packed_float(7, reals->begin(), reals->end());
      if (const auto* integers = std::get_if<Dims>(&value))
        writer.add_packed_int64(8, integers->begin(), integers->end());
      if (const auto* strings = std::get_if<std::vector<std::string>>(&value))
        add_strings(writer, 9, *strings);
    });
  }

  std::string tensor(const std::string& name, const Array& array) {
    return encoded({}, [&](Writer& writer) {
      for (const std::int64_t size : array.shape()) writer.add_int64(1, size);
      writer.add_int64(2, dtype_to_onnx(array.dtype()));
      add_if_set(writer, 8, name);
      if (data_name_.empty() || array.nbytes() < min_external_bytes)
        return writer.add_bytes(9, io::RowMajorBytes(array).bytes().data(), array.nbytes());

      const auto add_entry = [&](const char* key, const std::string& value) {
        writer.add_message(13, encoded({}, [&](Writer& entry) {
                             entry.add_string(1, key);
                             entry.add_string(2, value);
                           }));
      };
      add_entry("location", data_name_);
      add_entry("offset", std::to_string(external_bytes_));
      add_entry("length", std::to_string(array.nbytes()));
      writer.add_int32(14, 1);
      external_.emplace_back(array);
      external_bytes_ += array.nbytes();
    });
  }

  std::string data_name_;
  std::deque<io::RowMajorBytes> external_;
  std::int64_t external_bytes_ = 0;
};

}  // namespace

void write_model(const std::filesystem::path& path, const ModelProto& model) {
  using Path = std::filesystem::path;
  const Path data = Path(path) += ".data";
  ModelWriter split(data.filename().string());
  std::string bytes = split.model(model);
  const bool is_split = std::ssize(bytes) + split.external_bytes() > max_inner_bytes;
  if (!is_split) bytes = ModelWriter({}).model(model);

  // Neither file replaces an old one until both are whole.
  io::write_atomically(path, [&](const Path& partial) {
    io::write_file(partial, {bytes});
    if (!is_split) return;
    io::write_atomically(data,
                         [&](const Path& file) { io::write_file(file, split.external_pieces()); });
  });
}

}  // namespace plait::onnx
