#include <cstring>

#include "boundary.h"
#include "io/raw.h"
#include "plait/ops/creation.h"

using namespace plait;
using namespace plait::capi;

namespace {

static_assert(PLAIT_COMPLEX128 + 1 == dtype_table.size() &&
              PLAIT_FLOAT32 == static_cast<int>(float32));

ArrayType type_of(const void* elements, plait_dtype dtype, int rank, const int64_t* sizes) {
  if (static_cast<std::size_t>(dtype) >= dtype_table.size())
    fail<TypeError>("there is no dtype {}", static_cast<int>(dtype));
  if (rank < 0 || rank > max_rank)
    fail<ShapeError>("the rank must be from 0 to {}, got {}", max_rank, rank);
  const Shape shape(required(sizes, "shape", rank), sizes + rank);
  required(elements, "elements", checked_size(shape));
  return {static_cast<DType>(dtype), cpu, Layout::row_major(shape)};
}

}  // namespace

std::vector<Value> capi::values_of(const plait_value* const* handles, std::size_t count) {
  std::vector<Value> values;
  for (const plait_value* handle : std::span(required(handles, "the list of values", count), count))
    values.push_back(value_of(handle));
  return values;
}

void plait_value_free(plait_value* value) { delete value; }

plait_kind plait_value_kind(const plait_value* handle) {
  if (!handle || handle->value.is_none()) return PLAIT_NONE;
  const Value& value = handle->value;
  if (value.get_if<Scalar>()) return PLAIT_NUMBER;
  if (value.get_if<std::string>()) return PLAIT_STRING;
  if (value.get_if<Array>()) return PLAIT_ARRAY;
  return value.get_if<Tuple>() ? PLAIT_TUPLE : PLAIT_FUNCTION;
}

plait_status plait_none(plait_value** result) {
  return give_value(result, [] { return Value(); });
}

plait_status plait_int(int64_t number, plait_value** result) {
  return give_value(result, [&] { return number; });
}

plait_status plait_float(double number, plait_value** result) {
  return give_value(result, [&] { return number; });
}

plait_status plait_string(const char* text, plait_value** result) {
  return give_value(result, [&] { return required(text, "text"); });
}

plait_status plait_tuple(const char* tag, const plait_value* const* fields, size_t count,
                         plait_value** result) {
  return give_value(result, [&] { return Tuple(required(tag, "tag"), values_of(fields, count)); });
}

plait_status plait_array_wrap(void* elements, plait_dtype dtype, int rank, const int64_t* shape,
                              plait_value** result) {
  return give_value(result, [&] {
    const ArrayType type = type_of(elements, dtype, rank, shape);
    if (reinterpret_cast<std::uintptr_t>(elements) % item_size(real_type(type.dtype)) != 0)
      fail<ValueError>("the elements are not aligned for {}", type.dtype);
    return from_memory(std::shared_ptr<void>(elements, [](void*) {}), type.shape(),
                       type.layout.strides, type.dtype);
  });
}

plait_status plait_array_copy(const void* elements, plait_dtype dtype, int rank,
                              const int64_t* shape, plait_value** result) {
  return give_value(result, [&] {
    const ArrayType type = type_of(elements, dtype, rank, shape);
    const auto bytes = static_cast<std::size_t>(type.layout.size() * item_size(type.dtype));
    return from_bytes({static_cast<const std::byte*>(elements), bytes}, type.shape(), type.dtype);
  });
}

plait_status plait_get_int(const plait_value* value, int64_t* result) {
  return give(result, [&] { return value_of(value).get<Scalar>().as<std::int64_t>(); });
}

plait_status plait_get_float(const plait_value* value, double* result) {
  return give(result, [&] { return value_of(value).get<Scalar>().as<double>(); });
}

plait_status plait_get_string(const plait_value* value, const char** result) {
  return give(result, [&] { return value_of(value).get<std::string>().c_str(); });
}

plait_status plait_tuple_size(const plait_value* tuple, size_t* result) {
  return give(result, [&] { return value_of(tuple).get<Tuple>().size(); });
}

plait_status plait_tuple_field(const plait_value* tuple, size_t index, plait_value** result) {
  return give_value(result, [&] { return value_of(tuple).get<Tuple>()[index]; });
}

plait_status plait_array_info(const plait_value* array, plait_tensor_info* result) {
  return give(result, [&] {
    const auto& x = value_of(array).get<Array>();
    return plait_tensor_info{"", static_cast<plait_dtype>(x.dtype()), x.ndim(), x.shape().data()};
  });
}

plait_status plait_array_read(const plait_value* array, void* elements, size_t bytes) {
  return guarded([&] {
    const io::RowMajorBytes source(value_of(array).get<Array>());
    const std::size_t needed = source.bytes().size();
    if (bytes < needed)
      fail<ValueError>("the array has {} bytes, but there is room for {}", needed, bytes);
    if (needed > 0) std::memmove(required(elements, "elements"), source.bytes().data(), needed);
  });
}
