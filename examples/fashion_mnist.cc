// Trains a small convolutional net on Fashion-MNIST, with the whole step compiled, and exports it.
//
//   [mpirun -n RANKS] fashion_mnist MODEL.onnx [FOLDER]

#include <plait/plait.h>

#include <chrono>
#include <cstdio>
#include <filesystem>

#include "idx_file.h"

namespace pt = plait;
namespace nn = pt::nn;

constexpr int epochs = 4;
constexpr std::int64_t batch_size = 64;

struct Net : nn::Module {
  nn::Conv2d conv1 = add_module("conv1", nn::Conv2d(1, 32, {3}, {.padding = {1}}));
  nn::Conv2d conv2 = add_module("conv2", nn::Conv2d(32, 64, {3}, {.padding = {1}}));
  nn::Linear hidden = add_module("hidden", nn::Linear(64L * 7 * 7, 128));
  nn::Linear head = add_module("head", nn::Linear(128, 10));

  pt::Array operator()(const pt::Array& images) const {
    pt::Array x = pt::expand_dims(images, 1) / 255;
    x = nn::max_pool(nn::relu(conv1(x)), {2});
    x = nn::max_pool(nn::relu(conv2(x)), {2});
    return head(nn::relu(hidden(pt::reshape(x, {x.shape(0), -1}))));
  }
};

void show_progress(int epoch, std::int64_t done, std::int64_t total, float loss) {
  constexpr int width = 30;
  const std::string bar(done * width / total, '#');
  std::printf("\repoch %d/%d [%-*s] loss %.3f%s", epoch, epochs, width, bar.c_str(), loss,
              done == total ? "\n" : "");
  std::fflush(stdout);
}

void train(const Net& net, const pt::Array& images, const pt::Array& labels) {
  const pt::distributed::DataParallel parallel(net);
  const pt::data::Sampler sampler(images.shape(0), batch_size);
  const std::int64_t steps = sampler.batches_per_epoch();
  const pt::optim::Adam adam(net.parameters(), {.lr = 3e-3});
  const pt::optim::CosineAnnealingLR schedule(adam, epochs * steps);
  const auto step = pt::compile([&](const pt::Array& whole_batch) {
    const pt::Array batch = parallel.shard(whole_batch);
    pt::Array loss = nn::cross_entropy(net(pt::take(images, batch, 0)), pt::take(labels, batch));
    loss.backward();
    parallel.average_gradients();
    adam.step();
    adam.zero_grad();
    schedule.step();
    return parallel.average(loss);
  });

  for (int epoch = 1; epoch <= epochs; ++epoch) {
    float total_loss = 0;
    for (std::int64_t i = 1; i <= steps; ++i) {
      total_loss += step(sampler.next()).item<float>();
      if (pt::distributed::rank() == 0 && (i % 32 == 0 || i == steps))
        show_progress(epoch, i, steps, total_loss / static_cast<float>(i));
    }
  }
}

double accuracy(const Net& net, const pt::Array& images, const pt::Array& labels) {
  const auto scope = pt::no_grad();
  const auto count_right = pt::compile(
      [&](const pt::Array& x, const pt::Array& y) { return pt::sum(pt::argmax(net(x), 1) == y); });
  double right = 0;
  for (std::int64_t start = 0; start < images.shape(0); start += batch_size) {
    const pt::Slice batch{start, start + batch_size};
    right += count_right(images[batch], labels[batch]).item<double>();
  }
  return right / static_cast<double>(images.shape(0));
}

/// Gives the greatest difference between the net and the file.
double export_and_compare(const Net& net, const pt::Array& images,
                          const std::filesystem::path& path) {
  const auto scope = pt::no_grad();
  const pt::Array example = images[pt::Slice{0, 4}];
  pt::onnx::export_model(std::cref(net), std::tuple(example), path,
                         {{"images"}, {"logits"}, {{"images", {{0, "batch"}}}}, net.state_dict()});
  const pt::Array batch = images[pt::Slice{0, 500}];
  const pt::Array loaded = pt::onnx::load(path).run({{"images", batch}}).at("logits");
  return pt::max(pt::abs(loaded - net(batch))).item<double>();
}

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("usage: fashion_mnist MODEL.onnx [FOLDER]");
  const std::filesystem::path folder = argc > 2 ? argv[2] : "/usr/share/datasets/fashion-mnist";
  const pt::Array train_images = read_idx(folder / "train-images-idx3-ubyte");
  const pt::Array train_labels = read_idx(folder / "train-labels-idx1-ubyte");
  const pt::Array test_images = read_idx(folder / "t10k-images-idx3-ubyte");
  const pt::Array test_labels = read_idx(folder / "t10k-labels-idx1-ubyte");

  pt::random::seed(0);
  const Net net;
  const auto start = std::chrono::steady_clock::now();
  train(net, train_images, train_labels);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (pt::distributed::rank() != 0) return 0;
  std::printf("trained for %.1f s on %d threads\n", time.count(), pt::get_num_threads());
  std::printf("test accuracy: %.2f%%\n", 100 * accuracy(net, test_images, test_labels));
  const double difference = export_and_compare(net, test_images, argv[1]);
  const bool agree = difference < 1e-3;
  std::printf("exported %s and loaded it back: the two %s, with a difference of %.1e\n", argv[1],
              agree ? "agree" : "disagree", difference);
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fashion_mnist: %s\n", error.what());
  return 1;
}
