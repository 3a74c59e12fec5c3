/* Runs an ONNX model with one float32 input on a buffer of ones. Free sizes are 1. */

#include <plait/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(plait_status status) {
  if (status == PLAIT_OK) return;
  fprintf(stderr, "run_from_c: %s\n", plait_last_error());
  exit(1);
}

static float* new_buffer(const plait_tensor_info* info, int64_t* shape, size_t* count) {
  *count = 1;
  for (int axis = 0; axis < info->rank; ++axis) {
    shape[axis] = info->shape[axis] < 0 ? 1 : info->shape[axis];
    *count *= (size_t)shape[axis];
  }
  float* buffer = calloc(*count + 1, sizeof(float));
  if (!buffer) check(plait_set_error(PLAIT_MEMORY_ERROR, "out of memory"));
  return buffer;
}

int main(int argc, char** argv) {
  if (argc != 2) check(plait_set_error(PLAIT_VALUE_ERROR, "usage: run_from_c MODEL.onnx"));
  plait_model* model = NULL;
  check(plait_model_load(argv[1], 0, &model));

  plait_tensor_info info;
  int64_t shape[64];
  size_t count = 0;
  check(plait_model_input(model, 0, &info));
  if (info.rank > 64) check(plait_set_error(PLAIT_SHAPE_ERROR, "the input has too many axes"));
  float* ones = new_buffer(&info, shape, &count);
  for (size_t i = 0; i < count; ++i) ones[i] = 1;
  plait_value* input = NULL;
  check(plait_array_wrap(ones, PLAIT_FLOAT32, info.rank, shape, &input));

  const plait_value* inputs[] = {input};
  plait_value* output = NULL;
  check(plait_model_run(model, NULL, inputs, 1, NULL, &output, 1));
  check(plait_array_info(output, &info));
  if (info.dtype != PLAIT_FLOAT32)
    check(plait_set_error(PLAIT_TYPE_ERROR, "the output is not float32"));
  float* results = new_buffer(&info, shape, &count);
  check(plait_array_read(output, results, count * sizeof(float)));
  for (size_t i = 0; i < count && i < 10; ++i) printf("%g\n", results[i]);

  plait_value_free(output);
  plait_value_free(input);
  plait_model_free(model);
  free(results);
  free(ones);
  return 0;
}
