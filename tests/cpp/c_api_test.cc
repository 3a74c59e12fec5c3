#include <filesystem>

#include <plait/c_api.h>

#include "testing.h"

namespace {

using Handle = std::unique_ptr<plait_value, decltype(&plait_value_free)>;

Handle wrapped(std::vector<float>& elements) {
  const auto size = static_cast<int64_t>(elements.size());
  plait_value* value = nullptr;
  EXPECT_EQ(plait_array_wrap(elements.data(), PLAIT_FLOAT32, 1, &size, &value), PLAIT_OK);
  return {value, plait_value_free};
}

class CModel : public testing::Test {
 protected:
  void SetUp() override {
    pt::onnx::export_model([](const pt::Array& x) { return 2 * x; }, std::tuple(pt::ones({3})),
                           path, {{"x"}, {"y"}, {{"x", {{0, "n"}}}}});
  }
  void TearDown() override {
    plait_model_free(model);
    std::filesystem::remove(path);
  }
  plait_status load() { return plait_model_load(path.c_str(), 1, &model); }

  plait_status run(std::vector<float>& x, std::vector<float>& y) const {
    const Handle input = wrapped(x);
    const Handle output = wrapped(y);
    const plait_value* inputs[] = {input.get()};
    plait_value* outputs[] = {output.get()};
    const char* names[] = {"y"};
    return plait_model_run(model, nullptr, inputs, 1, names, outputs, 1);
  }

  const std::string path =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + ".onnx";
  plait_model* model = nullptr;
};

TEST_F(CModel, RunsOnTheCallersBuffers) {
  ASSERT_EQ(load(), PLAIT_OK);
  plait_tensor_info info;
  ASSERT_EQ(plait_model_input(model, 0, &info), PLAIT_OK);
  EXPECT_EQ(std::tuple(std::string(info.name), info.dtype, info.rank, info.shape[0]),
            std::tuple("x", PLAIT_FLOAT32, 1, -1));
  std::vector<float> x{1, 2};
  std::vector<float> y(2);
  EXPECT_EQ(run(x, y), PLAIT_OK);
  EXPECT_EQ(y, (std::vector<float>{2, 4}));
  x.push_back(3);
  EXPECT_EQ(run(x, y), PLAIT_SHAPE_ERROR);
  EXPECT_STREQ(plait_last_error(), R"(output "y" is float32 (3,), but its array is float32 (2,))");
}

TEST_F(CModel, KeepsToLimits) {
  ASSERT_EQ(load(), PLAIT_OK);
  std::vector<float> x(100'000, 1);
  std::vector<float> y(x.size());
  plait_token* token = nullptr;
  ASSERT_EQ(plait_token_new(&token), PLAIT_OK);
  const auto run_within = [&](double seconds, int64_t memory) {
    EXPECT_EQ(plait_limits_push(seconds, memory, token), PLAIT_OK);
    const plait_status status = run(x, y);
    plait_limits_pop();
    return status;
  };
  EXPECT_EQ(run_within(0, 300'000), PLAIT_MEMORY_ERROR);
  EXPECT_EQ(run_within(1e-12, 0), PLAIT_CANCELLED);
  EXPECT_EQ(y.back(), 0);
  EXPECT_EQ(run_within(0, 0), PLAIT_OK);
  plait_token_cancel(token);
  EXPECT_EQ(run_within(0, 0), PLAIT_CANCELLED);
  plait_token_free(token);
  EXPECT_EQ(run(x, y), PLAIT_OK);
  EXPECT_EQ(plait_limits_push(-1, 0, nullptr), PLAIT_VALUE_ERROR);
}

TEST_F(CModel, TakesAnOperatorFromC) {
  const auto give_sevens = [](void* releases, const plait_value* const*, size_t count,
                              plait_value** result) {
    const float sevens[] = {7, 7};
    const int64_t size = 2;
    EXPECT_EQ(std::pair(count, *static_cast<int*>(releases)), std::pair(size_t{3}, 0));
    return plait_array_copy(sevens, PLAIT_FLOAT32, 1, &size, result);
  };
  static int releases = 0;
  ASSERT_EQ(plait_function_register("Mul", give_sevens, &releases,
                                    [](void* count) { ++*static_cast<int*>(count); }),
            PLAIT_OK);
  ASSERT_EQ(load(), PLAIT_OK);
  ASSERT_EQ(plait_function_unregister("Mul"), PLAIT_OK);
  std::vector<float> x{1, 2};
  EXPECT_EQ(run(x, x), PLAIT_OK);
  EXPECT_EQ(x, (std::vector<float>{7, 7}));
  plait_model_free(std::exchange(model, nullptr));
  EXPECT_EQ(releases, 1);
}

TEST_F(CModel, TakesTrainingStepsAndSavesTheWeights) {
  const Array w = pt::ones({2});
  pt::onnx::export_model([&](const Array& x) { return std::pair(pt::sum(w * w * x), w * x); },
                         std::tuple(pt::ones({2})), path, {{"x"}, {"loss", "y"}, {}, {{"w", w}}});
  ASSERT_EQ(load(), PLAIT_OK);
  std::vector<float> x{1, 2};
  const Handle input = wrapped(x);
  const plait_value* inputs[] = {input.get()};
  double loss = 0;
  const auto step = [&](const char* name, double rate) {
    return plait_model_sgd_step(model, nullptr, inputs, 1, name, rate, &loss);
  };
  // The gradient is 2 w x.
  EXPECT_EQ(step(nullptr, 0.125), PLAIT_OK);
  EXPECT_EQ(loss, 3);
  EXPECT_EQ(step("y", 0.125), PLAIT_SHAPE_ERROR);
  EXPECT_STREQ(plait_last_error(), R"(the loss "y" must be one float, got float32 (2,))");
  EXPECT_EQ(step("absent", 0.125), PLAIT_VALUE_ERROR);
  EXPECT_EQ(step("loss", -1), PLAIT_VALUE_ERROR);
  EXPECT_EQ(step("loss", 0.0625), PLAIT_OK);
  EXPECT_EQ(loss, 0.75 * 0.75 + 2 * 0.5 * 0.5);

  std::vector<float> y(2);
  EXPECT_EQ(run(x, y), PLAIT_OK);
  EXPECT_EQ(y, (std::vector<float>{0.65625, 0.75}));
  ASSERT_EQ(plait_model_save(model, path.c_str()), PLAIT_OK);
  EXPECT_EQ(numbers(pt::onnx::load(path).parameters().at("w")), (Numbers{0.65625, 0.375}));
}

TEST(CApi, GivesErrorsAsCodes) {
  plait_model* model = nullptr;
  EXPECT_EQ(plait_model_load("absent.onnx", 0, &model), PLAIT_FILE_ERROR);
  EXPECT_EQ(plait_model_load_bytes("junk", 4, 0, &model), PLAIT_FORMAT_ERROR);
  EXPECT_EQ(plait_model_load(nullptr, 0, &model), PLAIT_VALUE_ERROR);
  EXPECT_EQ(model, nullptr);

  plait_value* result = nullptr;
  pt::register_function(
      "throw", [](const pt::Tuple&) -> pt::Value { throw 1; }, true);
  EXPECT_EQ(plait_function_call("throw", nullptr, 0, &result), PLAIT_OTHER_ERROR);
  const auto refuse = [](void*, const plait_value* const*, size_t, plait_value**) {
    return plait_set_error(PLAIT_INDEX_ERROR, "why");
  };
  ASSERT_EQ(plait_function_register("refuse", refuse, nullptr, nullptr), PLAIT_OK);
  EXPECT_THROW(pt::call_function("refuse", pt::Tuple::of("tuple")), pt::IndexError);
  EXPECT_STREQ(plait_last_error(), "why");
}

TEST(CApi, CallsARegisteredFunction) {
  pt::register_function(
      "pair", [](const pt::Tuple& given) { return pt::Tuple::of("tuple", "text", given[0]); },
      true);
  std::array<plait_value*, 3> values{};
  int64_t number = 0;
  ASSERT_EQ(plait_int(5, &values[0]), PLAIT_OK);
  ASSERT_EQ(plait_function_call("pair", values.data(), 1, &values[1]), PLAIT_OK);
  EXPECT_EQ(plait_tuple_field(values[1], 2, &values[2]), PLAIT_INDEX_ERROR);
  ASSERT_EQ(plait_tuple_field(values[1], 1, &values[2]), PLAIT_OK);
  EXPECT_EQ(plait_get_int(values[1], &number), PLAIT_TYPE_ERROR);
  EXPECT_EQ(plait_get_int(values[2], &number), PLAIT_OK);
  EXPECT_EQ(number, 5);
  for (plait_value* value : values) plait_value_free(value);
}

}  // namespace
