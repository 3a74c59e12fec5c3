#include "onnx/proto.h"

#include "onnx/tensor_reader.h"

namespace plait::onnx {
namespace {

/// The last occurrence of a message's field, or an empty reader.
std::optional<Reader> find_message(Reader reader, std::uint32_t number) {
  std::optional<Reader> found;
  while (reader.next(number, protozero::pbf_wire_type::length_delimited))
    found = reader.get_message();
  return found;
}

std::string find_text(Reader reader, std::uint32_t number) {
  return reader.next(number, protozero::pbf_wire_type::length_delimited) ? reader.get_string() : "";
}

std::optional<std::int64_t> find_integer(Reader reader, std::uint32_t number) {
  return reader.next(number, protozero::pbf_wire_type::varint) ? std::optional(reader.get_int64())
                                                               : std::nullopt;
}

std::vector<Dimension> read_shape(Reader reader) {
  std::vector<Dimension> shape;
  while (reader.next(1, protozero::pbf_wire_type::length_delimited)) {
    const Reader dimension = reader.get_message();
    const std::optional<std::int64_t> size = find_integer(dimension, 1);
    // Some exporters write -1 for a free size.
    shape.push_back({size >= 0 ? size : std::nullopt, find_text(dimension, 2)});
  }
  return shape;
}

class ModelReader {
 public:
  explicit ModelReader(const std::filesystem::path& path) : tensors_(path) {}

  ModelProto read(Reader reader) && {
    std::optional<Reader> graph;
    bool has_opsets = false;
    while (reader.next()) {
      switch (reader.tag_and_type()) {
        case bytes_field(7): graph = reader.get_message(); break;
        case bytes_field(8):
          has_opsets = true;
          read_opset(reader.get_message());
          break;
        default: reader.skip();
      }
    }
    if (!graph || !has_opsets) {
      fail<FormatError>("the file is cut off, or is not an ONNX model: it has no {}",
                        graph ? "operator set" : "graph");
    }
    read_graph(*graph);
    return std::move(model_);
  }

 private:
  void read_opset(Reader reader) {
    if (is_default_domain(find_text(reader, 1))) model_.opset = find_integer(reader, 2).value_or(0);
  }

  void read_graph(Reader reader) {
    while (reader.next()) {
      switch (reader.tag_and_type()) {
        case bytes_field(1): model_.nodes.push_back(read_node(reader.get_message())); break;
        case bytes_field(5):
          model_.initializers.push_back(read_tensor(reader.get_message()));
          break;
        case bytes_field(11): model_.inputs.push_back(read_value_info(reader.get_message())); break;
        case bytes_field(12):
          model_.outputs.push_back(read_value_info(reader.get_message()));
          break;
        case bytes_field(15):
          model_.unsupported.emplace_back("sparse initializers");
          [[fallthrough]];
        default: reader.skip();
      }
    }
  }

  std::pair<std::string, Array> read_tensor(Reader reader) {
    auto [name, data_type, value] = tensors_.read(reader);
    if (value.is_null())
      model_.unsupported.push_back(text("tensors of ONNX data type {}", data_type));
    return {name, value};
  }

  TensorInfo read_value_info(Reader reader) {
    TensorInfo info{find_text(reader, 1), float32, {}};
    const std::optional<Reader> type = find_message(find_message(reader, 2).value_or(Reader()), 1);
    const std::optional<DType> dtype =
        type ? dtype_from_onnx(find_integer(*type, 1).value_or(0)) : std::nullopt;
    if (!dtype) {
      model_.unsupported.push_back(text(R"(the type of "{}")", info.name));
      return info;
    }
    info.dtype = *dtype;
    if (const std::optional<Reader> shape = find_message(*type, 2)) info.shape = read_shape(*shape);
    return info;
  }

  NodeProto read_node(Reader reader) {
    NodeProto node;
    while (reader.next()) {
      switch (reader.tag_and_type()) {
        case bytes_field(1): node.inputs.push_back(reader.get_string()); break;
        case bytes_field(2): node.outputs.push_back(reader.get_string()); break;
        case bytes_field(3): node.name = reader.get_string(); break;
        case bytes_field(4): node.op_type = reader.get_string(); break;
        case bytes_field(5): node.attributes.push_back(read_attribute(reader.get_message())); break;
        case bytes_field(7): node.domain = reader.get_string(); break;
        default: reader.skip();
      }
    }
    return node;
  }

  std::pair<std::string, Attribute> read_attribute(Reader reader) {
    // A writer may leave out a value of zero, so it is the type that says which field counts.
    std::string name;
    std::int64_t type = 0;
    float real = 0;
    std::int64_t integer = 0;
    std::string string;
    Array tensor;
    std::vector<float> reals;
    Dims integers;
    while (reader.next()) {
      switch (reader.tag_and_type()) {
        case bytes_field(1): name = reader.get_string(); break;
        case fixed32_field(2): real = reader.get_float(); break;
        case varint_field(3): integer = reader.get_int64(); break;
        case bytes_field(4): string = reader.get_string(); break;
        case bytes_field(5): tensor = read_tensor(reader.get_message()).second; break;
        case fixed32_field(7):
        case bytes_field(7): append_repeated(reader, reals); break;
        case varint_field(8):
        case bytes_field(8): append_repeated(reader, integers); break;
        case varint_field(20): type = reader.get_int64(); break;
        default: reader.skip();
      }
    }
    switch (type) {
      case 1: return {name, real};
      case 2: return {name, integer};
      case 3: return {name, string};
      case 4: return {name, tensor};
      case 6: return {name, reals};
      case 7: return {name, integers};
      default: return {name, {}};
    }
  }

  TensorReader tensors_;
  ModelProto model_;
};

}  // namespace

ModelProto read_model(const std::filesystem::path& path) {
  const io::FileContents file(path);
  if (file.bytes().starts_with("version https://git-lfs")) {
    fail<FormatError>("this is a Git LFS pointer, not the model. Run `git lfs pull` to fetch that");
  }
  try {
    return ModelReader(path).read(Reader(file.bytes().data(), file.bytes().size()));
  } catch (const protozero::end_of_buffer_exception&) {
    fail<FormatError>(
        "the file is cut off, or is not an ONNX model: its {} bytes end inside a field",
        file.bytes().size());
  } catch (const protozero::exception&) {
    fail<FormatError>("the file is damaged, or is not an ONNX model");
  }
}

}  // namespace plait::onnx
