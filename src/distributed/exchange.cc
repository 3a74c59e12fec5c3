#include "distributed/exchange.h"

#include <algorithm>
#include <limits>
#include <map>
#include <mutex>

#include "core/accelerator.h"
#include "core/storage.h"
#include "distributed/world.h"
#include "ops/apply.h"
#include "plait/ops/creation.h"
#include "plait/ops/gradients.h"
#include "plait/ops/movement.h"
#include "plait/ops/pointwise.h"
#include "plait/routines/manipulation.h"

namespace plait::distributed {
namespace {

using MessageKind = Message::Kind;

ArrayType result_type(MessageKind kind, const ArrayType& input) {
  Shape shape = input.shape();
  if (kind == MessageKind::gather) shape.insert(shape.begin(), world().size);
  if (kind == MessageKind::scatter) shape = {input.shape().begin() + 1, input.shape().end()};
  return {input.dtype, input.device, Layout::row_major(shape)};
}

std::int64_t bytes_of(const ArrayType& type) { return type.layout.size() * item_size(type.dtype); }

/// Waits for a message, and copies its result to a place, unless that is null.
using Delivery = std::function<void(std::byte* place)>;

/// Sends copies, as a plan may soon use the memory of the original again.
class Sender {
 public:
  Sender(const Collective& collective, const ArrayType& input)
      : input_(input), result_(result_type(collective.kind, input)) {
    const ArrayType dense{input.dtype, input.device, Layout::row_major(input.shape())};
    if (bytes_of(input) > 0)
      pack_ = backend_of(input.device).prepare(TileProgram::copy(0, input, 1, dense));
    const DType dtype = real_type(input.dtype);
    const std::int64_t count = std::min(bytes_of(input), bytes_of(result_)) / item_size(dtype);
    if (count > std::numeric_limits<int>::max())
      fail<ValueError>("{}: can send fewer than 2^31 numbers, got {}", collective.label, count);
    const std::string description = text("{} of {} {}{}", collective.label, input.dtype,
                                         input.shape(), input.device == cpu ? "" : " on a GPU");
    message_ = {collective.kind, description, dtype, static_cast<int>(count), collective.root};
  }

  Delivery send(const Buffer& input) const {
    Accelerator& device = accelerator_of(input_.device);
    const bool is_in_place = message_.kind == MessageKind::broadcast;
    const std::int64_t bytes = bytes_of(result_);
    const auto blocks = std::make_shared<std::pair<DeviceBlock, DeviceBlock>>(
        DeviceBlock(device, bytes_of(input_)), DeviceBlock(device, is_in_place ? 0 : bytes));
    if (pack_) pack_->run(std::array{input, Buffer{blocks->first.data()}}, nullptr);
    Message message = message_;
    message.input = blocks->first.data();
    std::byte* const result = message.result =
        (is_in_place ? blocks->first : blocks->second).data();
    message.memory = blocks;
    return [&device, blocks, result, bytes,
            wait = transport_for(input_.device).send(std::move(message))](std::byte* place) {
      wait();
      if (place) device.copy(place, result, bytes);
    };
  }

 private:
  ArrayType input_;
  ArrayType result_;
  std::unique_ptr<Kernel> pack_;
  Message message_{};
};

/// An op with one input and one result, which runs whether or not that is wanted.
class Communication : public Operator {
 public:
  using Action = std::function<void(const Buffer& input, std::byte* result)>;
  using Prepare = std::function<Action(const ArrayType& input)>;

  Communication(std::string label, ArrayType result, Effect when, Prepare prepare)
      : prepare_(std::move(prepare)) {
    name = std::move(label);
    result_types = {std::move(result)};
    effect = when;
  }

  Arrays evaluate(const Arrays& inputs) const override {
    const Array& x = inputs[0];
    const Array result = allocate_array(result_types[0]);
    prepare_(x.type())({const_cast<std::byte*>(storage_of(x, name).read(x.device()))},
                       result.body().storage->write(result.device()));
    return {result};
  }

  std::unique_ptr<Kernel> prepare(InputTypes inputs, const std::vector<bool>&) const override {
    struct Step final : Kernel {
      explicit Step(Action step) : action(std::move(step)) {}
      void run(Buffers buffers, std::byte*) const override {
        action(buffers[0], buffers.size() > 1 ? buffers[1].data : nullptr);
      }
      Action action;
    };
    return std::make_unique<Step>(prepare_(*inputs[0]));
  }

  Arrays derive(const Derivative&) const override {
    fail<GradientError>("{} has no derivative", name);
  }
  Arrays batch(const Arrays&, const std::vector<bool>&, std::int64_t) const override {
    fail<UnsupportedError>("vmap: cannot map over {}", name);
  }

 private:
  Prepare prepare_;
};

/// It is linear, and its transpose is another.
class Exchange final : public Communication {
 public:
  Exchange(const Collective& collective, const ArrayType& input)
      : Communication(collective.label, result_type(collective.kind, input), Effect::in_order,
                      [collective](const ArrayType& type) -> Action {
                        return [sender = std::make_shared<Sender>(collective, type)](
                                   const Buffer& x, std::byte* result) { sender->send(x)(result); };
                      }),
        collective_(collective) {}

  Arrays derive(const Derivative& derivative) const override {
    const Array& seed = derivative.seeds[0];
    if (seed.is_null()) return {seed};
    if (derivative.direction == Direction::forward) return {exchange(collective_, seed)};
    const MessageKind kind = collective_.kind;
    const Collective transpose{kind == MessageKind::gather    ? MessageKind::scatter
                               : kind == MessageKind::scatter ? MessageKind::gather
                                                              : MessageKind::sum,
                               "the gradient of " + name};
    // Narrow floats can be moved, but only wide ones added.
    const Array wide = astype(seed, item_size(seed.dtype()) < 4 ? float32 : seed.dtype(), false);
    const Array sum = astype(exchange(transpose, wide), seed.dtype(), false);
    // `where` keeps every rank in the exchange of the next derivative.
    return {kind == MessageKind::broadcast
                ? where(full({}, world().rank == collective_.root, bool_, seed.device()), sum, 0)
                : sum};
  }

  Arrays batch(const Arrays& inputs, const std::vector<bool>& is_batched,
               std::int64_t) const override {
    const auto is = [&](MessageKind kind) { return is_batched[0] && collective_.kind == kind; };
    const Array result =
        exchange(collective_, is(MessageKind::scatter) ? moveaxis(inputs[0], 0, 1) : inputs[0]);
    return {is(MessageKind::gather) ? moveaxis(result, 1, 0) : result};
  }

 private:
  Collective collective_;
};

/// The messages on their way. An array holds the number of each.
class Tickets {
 public:
  static std::int64_t issue(Delivery delivery) {
    Tickets& all = instance();
    const std::lock_guard lock(all.mutex_);
    return all.open_.emplace(all.next_++, std::move(delivery)).first->first;
  }
  static Delivery redeem(std::int64_t ticket) {
    Tickets& all = instance();
    const std::lock_guard lock(all.mutex_);
    return std::move(all.open_.extract(ticket).mapped());
  }

 private:
  static Tickets& instance() {
    static auto& all = *new Tickets;
    return all;
  }

  std::mutex mutex_;
  std::map<std::int64_t, Delivery> open_;
  std::int64_t next_ = 0;
};

}  // namespace

Array exchange(const Collective& collective, const Array& x) {
  return apply_operator(std::make_shared<Exchange>(collective, x.type()), {x})[0];
}

std::function<Array()> start_exchange(const Collective& collective, const Array& x) {
  using Action = Communication::Action;
  const auto start = std::make_shared<Communication>(
      collective.label, ArrayType{int64, cpu, {}}, Operator::Effect::early,
      [collective](const ArrayType& type) -> Action {
        return [sender = std::make_shared<Sender>(collective, type)](const Buffer& input,
                                                                     std::byte* ticket) {
          *reinterpret_cast<std::int64_t*>(ticket) = Tickets::issue(sender->send(input));
        };
      });
  const auto finish = std::make_shared<Communication>(
      "wait for " + collective.label, result_type(collective.kind, x.type()),
      Operator::Effect::in_order, [](const ArrayType&) -> Action {
        return [](const Buffer& ticket, std::byte* result) {
          Tickets::redeem (*reinterpret_cast<const std::int64_t*>(ticket.data))(result);
        };
      });
  return [finish, ticket = apply_operator(start, {stop_gradient(x)})] {
    return apply_operator(finish, ticket)[0];
  };
}

}  // namespace plait::distributed
