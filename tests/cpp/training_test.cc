#include <filesystem>

#include "testing.h"

namespace {

namespace nn = pt::nn;

struct Net : nn::Module {
  Net() { set("head.weight", table.at("weight")); }

  Array operator()(const Array& tokens) const {
    Array x = table(tokens);
    for (const nn::Linear& layer : layers) x = dropout(pt::tanh(layer(x)));
    return head(x) * scale;
  }

  nn::Embedding table = add_module("table", nn::Embedding(5, 8));
  nn::ModuleList<nn::Linear> layers =
      add_module("layers", nn::ModuleList<nn::Linear>(2, [](int) { return nn::Linear(8, 8); }));
  nn::Dropout dropout = add_module("dropout", nn::Dropout(0.1));
  nn::Linear head = add_module("head", nn::Linear(8, 5, false));
  const Array& scale = add_parameter("scale", pt::ones({}));
};

TEST(Module, NamesAndTiesItsParameters) {
  const Net net;
  EXPECT_EQ(net.named_parameters()[2].first, "layers.0.weight");
  EXPECT_EQ(net.parameters().size(), 6);
  EXPECT_EQ(net.state_dict().size(), 7);
  net.to(pt::float64);
  EXPECT_TRUE(net.at("head.weight").is(net.at("table.weight")));
  EXPECT_EQ(net.scale.dtype(), pt::float64);
  net.table.freeze();
  EXPECT_EQ(net.trainable_parameters().size(), 5);
}

TEST(Module, IsAFunctionOfItsParameters) {
  const Net net;
  net.eval();
  const auto loss = [&] { return nn::cross_entropy(net(pt::arange(5)), pt::arange(5)); };
  const pt::NamedArrays gradients = pt::grad([&](const pt::NamedArrays& arrays) {
    return net.call_with(arrays, loss);
  })(net.named_parameters());
  loss().backward();
  for (const auto& [name, parameter] : net.named_parameters())
    EXPECT_EQ(numbers(gradients.at(name)), numbers(parameter.grad())) << name;
}

Numbers train(int steps, const std::filesystem::path& checkpoint) {
  const Net net;
  const pt::optim::AdamW adam(net.parameters(), {.lr = 0.05});
  const pt::optim::StepLR schedule(adam, 7, 0.5);
  const pt::data::Sampler sampler(5, 2);
  const std::vector<pt::CheckpointPart> parts{
      {"model", net}, {"optimizer", adam}, {"schedule", schedule}, {"data", sampler}};
  if (std::filesystem::exists(checkpoint)) pt::load_checkpoint(checkpoint, parts);
  const auto step = pt::compile([&](const Array& tokens) {
    adam.zero_grad();
    nn::cross_entropy(net(tokens), (tokens + 1) % 5).backward();
    adam.step();
    schedule.step();
  });
  while (schedule.count() < steps) step(sampler.next());
  pt::save_checkpoint(checkpoint, parts);
  return numbers(net.at("head.weight"));
}

TEST(Training, ResumesWithTheSameBits) {
  const std::filesystem::path path = testing::TempDir() + "plait_training_test.safetensors";
  std::filesystem::remove(path);
  pt::random::seed(1);
  const Numbers expected = train(20, path);
  std::filesystem::remove(path);
  pt::random::seed(1);
  EXPECT_NE(train(8, path), expected);
  EXPECT_EQ(train(20, path), expected);
  std::filesystem::remove(path);
}

}  // namespace
