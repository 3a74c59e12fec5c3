#include "io/npy.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/arithmetic.h"
#include "core/axes.h"
#include "core/storage.h"

namespace plait::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

/// NumPy's code for a dtype without the byte order, such as "f4". Empty for those that it lacks.
std::string type_code(DType dtype) {
  if (dtype == bfloat16 || dtype == float8_e4m3fn || dtype == float8_e5m2) return "";
  const int kind = std::countr_zero(static_cast<unsigned>(info(dtype).kind));
  return std::string_view("biufc")[kind] + std::to_string(item_size(dtype));
}

DType dtype_from_code(std::string_view description) {
  for (std::size_t i = 0; i < dtype_table.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (description.size() > 1 && description.substr(1) == type_code(dtype)) return dtype;
  }
  if (description.ends_with('O'))
    fail<FormatError>("it holds pickled Python objects, which are never loaded");
  fail<FormatError>(R"(its dtype "{}" is not a number type that Plait has)", description);
}

/// Reads the Python dict literal that is the header.
class Header {
 public:
  explicit Header(std::string_view literal) : literal_(literal) {}

  std::string_view description() const {
    const std::string_view value = after("descr");
    if (value.starts_with('['))
      fail<FormatError>("it holds a structured array, which Plait does not have");
    const std::size_t end = value.find(value[0], 1);
    if (end == std::string_view::npos) fail_damaged();
    return value.substr(1, end - 1);
  }

  bool is_column_major() const {
    const std::string_view value = after("fortran_order");
    if (!value.starts_with("True") && !value.starts_with("False")) fail_damaged();
    return value.starts_with("True");
  }

  Shape shape() const {
    std::string_view rest = after("shape");
    if (!rest.starts_with('(')) fail_damaged();
    Shape shape;
    // Python 2 wrote an L after each size.
    for (rest = skip(rest, "( "); !rest.starts_with(')'); rest = skip(rest, "L, ")) {
      const auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), shape.push_back(0));
      if (error != std::errc() || shape.size() > max_rank) fail_damaged();
      rest.remove_prefix(end - rest.data());
    }
    return shape;
  }

 private:
  [[noreturn]] static void fail_damaged() { fail<FormatError>("its header is damaged"); }

  static std::string_view skip(std::string_view from, std::string_view characters) {
    const std::size_t start = from.find_first_not_of(characters);
    if (start == std::string_view::npos) fail_damaged();
    return from.substr(start);
  }

  std::string_view after(std::string_view key) const {
    const std::size_t start = literal_.find(key);
    if (start == std::string_view::npos) fail_damaged();
    return skip(skip(literal_.substr(start + key.size()), "'\" "), ": ");
  }

  std::string_view literal_;
};

}  // namespace

Array decode_npy(std::string_view file) {
  if (file.starts_with("PK"))
    fail<FormatError>("it is a .npz archive, where one .npy array is needed");
  if (!file.starts_with(magic.substr(0, file.size()))) fail<FormatError>("it is not a .npy file");
  const int version =
      static_cast<unsigned char>(take(file, magic.size() + 2, "header")[magic.size()]);
  if (version < 1 || version > 3)
    fail<FormatError>("it has version {} of the .npy format, which is not known", version);
  std::size_t length = 0;
  for (int shift = 0; const unsigned char byte : take(file, version == 1 ? 2 : 4, "header")) {
    length |= std::size_t{byte} << std::exchange(shift, shift + 8);
  }

  const Header header(take(file, length, "header"));
  const DType dtype = dtype_from_code(header.description());
  const Shape shape = header.shape();
  const std::string_view data = take(file, checked_size(shape) * item_size(dtype), "data");
  const Dims order = axes_in(header.is_column_major() ? Order::column_major : Order::row_major,
                             static_cast<int>(shape.size()));

  Array array = array_of_bytes(data, {dtype, cpu, Layout::dense(shape, order)});
  char* bytes = reinterpret_cast<char*>(array.body().storage->write(cpu));
  if (header.description()[0] == (native_order == '<' ? '>' : '<')) {
    const std::int64_t word = item_size(dtype) / (is_kind(dtype, Kind::complex) ? 2 : 1);
    for (char* at = bytes; at < bytes + data.size(); at += word) std::reverse(at, at + word);
  }
  return array;
}

EncodedNpy::EncodedNpy(const Array& array) : elements(array) {
  const DType dtype = array.dtype();
  if (type_code(dtype).empty()) fail<TypeError>("NumPy's files cannot hold {}", dtype);
  std::string literal =
      text("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
           item_size(dtype) == 1 ? '|' : native_order, type_code(dtype), array.shape());
  constexpr std::int64_t prefix_bytes = magic.size() + 4;
  literal.resize(round_up(prefix_bytes + std::ssize(literal) + 1, 64) - prefix_bytes, ' ');
  literal.back() = '\n';
  header = std::string(magic) + '\1' + '\0' + static_cast<char>(literal.size()) +
           static_cast<char>(literal.size() >> 8) + literal;
}

}  // namespace plait::io
