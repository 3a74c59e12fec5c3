// Trains a small convolutional net on Fashion-MNIST, with the whole step compiled.

#include <plait/plait.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>

#include "idx_file.h"

namespace pt = plait;
using Parameters = std::vector<pt::Array>;

constexpr int epochs = 4;
constexpr std::int64_t batch_size = 64;

/// A weight and a bias for each layer. Weights are scaled by their number of inputs, as suits ReLU.
Parameters initial_parameters(std::mt19937& generator) {
  Parameters parameters;
  for (const pt::Shape& shape :
       {pt::Shape{32, 1, 3, 3}, {64, 32, 3, 3}, {128, 64L * 7 * 7}, {10, 128}}) {
    std::vector<float> weights(pt::checked_size(shape));
    const float inputs = static_cast<float>(weights.size()) / static_cast<float>(shape[0]);
    std::normal_distribution<float> normal(0, std::sqrt(2 / inputs));
    std::generate(weights.begin(), weights.end(), [&] { return normal(generator); });
    parameters.push_back(pt::asarray(weights, shape));
    parameters.push_back(pt::zeros({shape[0]}));
  }
  return parameters;
}

pt::Array logits(const Parameters& p, const pt::Array& images) {
  pt::Array x = pt::expand_dims(images, 1) / 255;
  x = pt::nn::max_pool(pt::nn::relu(pt::nn::conv(x, p[0], p[1], {.padding = {1}})), {2});
  x = pt::nn::max_pool(pt::nn::relu(pt::nn::conv(x, p[2], p[3], {.padding = {1}})), {2});
  x = pt::nn::relu(pt::nn::linear(pt::reshape(x, {x.shape(0), -1}), p[4], p[5]));
  return pt::nn::linear(x, p[6], p[7]);
}

void show_progress(int epoch, std::int64_t done, std::int64_t total, float loss) {
  constexpr int width = 30;
  const std::string bar(done * width / total, '#');
  std::printf("\repoch %d/%d [%-*s] loss %.3f%s", epoch, epochs, width, bar.c_str(), loss,
              done == total ? "\n" : "");
  std::fflush(stdout);
}

void train(const Parameters& parameters, const pt::Array& images, const pt::Array& labels,
           std::mt19937& generator) {
  const pt::optim::Adam adam(parameters);
  const auto step = pt::compile([&](const pt::Array& batch) {
    const auto [loss, gradients] = pt::value_and_grad([&](const Parameters& p) {
      return pt::nn::cross_entropy(logits(p, pt::take(images, batch, 0)),
                                   pt::take(labels, batch, 0));
    })(parameters);
    adam.step(gradients);
    return loss;
  });

  std::vector<std::int64_t> order(images.shape(0));
  std::iota(order.begin(), order.end(), 0);
  const std::int64_t steps = (images.shape(0) + batch_size - 1) / batch_size;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    if (epoch == epochs) adam.set_lr(adam.lr() / 5);
    std::shuffle(order.begin(), order.end(), generator);
    const pt::Array shuffled = pt::asarray(order);
    float total_loss = 0;
    for (std::int64_t i = 1; i <= steps; ++i) {
      total_loss += step(shuffled[pt::Slice{(i - 1) * batch_size, i * batch_size}]).item<float>();
      if (i % 32 == 0 || i == steps)
        show_progress(epoch, i, steps, total_loss / static_cast<float>(i));
    }
  }
}

double accuracy(const Parameters& parameters, const pt::Array& images, const pt::Array& labels) {
  const auto count_right = pt::compile([&](const pt::Array& x, const pt::Array& y) {
    return pt::sum(pt::argmax(logits(parameters, x), 1) == y);
  });
  double right = 0;
  for (std::int64_t start = 0; start < images.shape(0); start += batch_size) {
    const pt::Slice batch{start, start + batch_size};
    right += count_right(images[batch], labels[batch]).item<double>();
  }
  return right / static_cast<double>(images.shape(0));
}

int main(int argc, char** argv) try {
  const std::filesystem::path folder = argc > 1 ? argv[1] : "/usr/share/datasets/fashion-mnist";
  const pt::Array train_images = read_idx(folder / "train-images-idx3-ubyte");
  const pt::Array train_labels = read_idx(folder / "train-labels-idx1-ubyte");
  const pt::Array test_images = read_idx(folder / "t10k-images-idx3-ubyte");
  const pt::Array test_labels = read_idx(folder / "t10k-labels-idx1-ubyte");

  std::mt19937 generator;
  const Parameters parameters = initial_parameters(generator);
  const auto start = std::chrono::steady_clock::now();
  train(parameters, train_images, train_labels, generator);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("trained for %.1f s on %d threads\n", time.count(), pt::get_num_threads());
  std::printf("test accuracy: %.2f%%\n", 100 * accuracy(parameters, test_images, test_labels));
} catch (const std::exception& error) {
  std::fprintf(stderr, "fashion_mnist: %s\n", error.what());
  return 1;
}
