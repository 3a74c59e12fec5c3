// A physics-informed net. It learns the u that is 0 on the edge of the unit square, and inside it
// has a Laplacian of -2 pi^2 sin(pi x) sin(pi y), from that equation alone.

#include <plait/plait.h>

#include <cstdio>
#include <numbers>

namespace pt = plait;
namespace nn = pt::nn;
using std::numbers::pi;

pt::Array exact(const pt::Array& point) { return pt::prod(pt::sin(pi * point)); }

int main() {
  pt::random::seed(0);
  const nn::Sequential net(nn::Linear(2, 32), pt::tanh, nn::Linear(32, 32), pt::tanh,
                           nn::Linear(32, 1));
  // Everything is written for one point. The factor makes u zero on the edge.
  const auto u = [&](const pt::Array& point) {
    return 16 * pt::prod(point * (1 - point)) * net(point)[0];
  };
  const auto residual = [&](const pt::Array& point) {
    return pt::sum(pt::diagonal(pt::hessian(u)(point))) + 2 * pi * pi * exact(point);
  };

  const pt::Array points = pt::random::uniform({512, 2});
  const auto loss_and_gradients = pt::compile([&] {
    pt::Array loss = pt::mean(pt::square(pt::vmap(residual)(points)));
    loss.backward();
    return loss;
  });
  const pt::optim::LBFGS optimizer(net.parameters());
  for (int step = 0; step < 15; ++step)
    std::printf("step %2d: loss %.2e\n", step, optimizer.step(loss_and_gradients).item<double>());

  const pt::Array unseen = pt::random::uniform({10'000, 2});
  const auto error = pt::max(pt::abs(pt::vmap(u)(unseen) - pt::vmap(exact)(unseen))).item<double>();
  std::printf("greatest error: %.1e\n", error);
}
